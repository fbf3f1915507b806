"""Reads an HTTP body, whether a request's or an answer's, without letting its sender fill memory."""

from collections.abc import AsyncIterable


async def read_body(chunks: AsyncIterable[bytes], most_bytes: int, too_large: Exception) -> bytes:
    body = bytearray()
    async for chunk in chunks:
        body += chunk
        if len(body) > most_bytes:
            raise too_large
    return bytes(body)
