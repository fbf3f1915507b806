"""Runs one replica until it is signalled. It keeps nothing but connections, so it can be killed at any moment."""

import contextlib
import logging
import signal
import socket
import sys

import uvicorn

from observer.records.addresses import is_loopback
from observer.records.problems import ObserverError, UsageError
from observer.sharing.hub import database
from observer.sharing.hub.api import Api

MAX_OPEN_CONNECTIONS = 2000
KEEP_ALIVE_SECONDS = 30  # longer than a client rests, so that a round needs no new handshake
SHUTDOWN_SECONDS = 10


async def serve(
    database_url: str, host: str, port: int, certificate: str | None, key: str | None, plain_http: bool, rate: int
) -> None:
    """`rate` is how many requests a token may make in a minute."""
    if key and not certificate:
        raise UsageError("--tls-key needs --tls-cert. Give both.")
    if not (certificate or plain_http or is_loopback(host)):
        raise UsageError(
            f"Plain HTTP on {host} would show tokens and lessons to the network. "
            "Give --tls-cert and --tls-key, or --plain-http if a TLS proxy stands in front."
        )
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(levelname)s %(message)s")
    pool = database.pool(database_url)
    config = uvicorn.Config(
        Api(pool, rate).app(),
        http="h11",  # httptools, which uvicorn prefers if it is installed, sets no limit on headers
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        limit_concurrency=MAX_OPEN_CONNECTIONS,
        timeout_keep_alive=KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=SHUTDOWN_SECONDS,
        ssl_certfile=certificate,
        ssl_keyfile=key,
    )
    try:
        config.load()
    except OSError:
        raise ObserverError("The TLS certificate or its key cannot be read. Name two matching PEM files.") from None
    async with database.connect(database_url):
        pass  # it is migrated now
    with contextlib.closing(_listen(host, port)) as listener:
        async with pool:
            name = f"[{host}]" if ":" in host else host
            scheme = "https" if certificate else "http"
            print(f"The hub listens on {scheme}://{name}:{listener.getsockname()[1]}", file=sys.stderr, flush=True)
            signal.signal(signal.SIGTERM, signal.SIG_IGN)  # uvicorn handles it, and raises it again when it is done
            await uvicorn.Server(config).serve([listener])


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise ObserverError(
            f"Cannot listen on {host}, port {port}: {error.strerror}. Change --host or --port."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or a body waits for its header to be acknowledged
    return listener
