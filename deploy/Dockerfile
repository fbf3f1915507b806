# Build from the repository's root: docker build -f deploy/Dockerfile .
FROM python:3.13-slim AS build
RUN pip install --no-cache-dir uv
WORKDIR /source
COPY pyproject.toml uv.lock README.md LICENSE ./
COPY observer observer
COPY prompts prompts
RUN UV_PROJECT_ENVIRONMENT=/opt/observer uv sync --frozen --no-dev --no-editable --extra hub --compile-bytecode

FROM python:3.13-slim
COPY --from=build /opt/observer /opt/observer
ENV PATH=/opt/observer/bin:$PATH
USER 65534:65534
EXPOSE 47700
HEALTHCHECK --interval=10s --timeout=8s --start-period=20s \
    CMD ["python", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:47700/health')"]
# Plain HTTP, for a TLS proxy on the same private network. Do not publish this port.
CMD ["observer", "hub", "serve", "--host", "0.0.0.0", "--plain-http"]
