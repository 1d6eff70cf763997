# A boltvoice server on the CPU. See docs/serve/container.md.
FROM python:3.11-slim-bookworm

RUN --mount=target=/source pip install --no-cache-dir /source \
    && useradd --system --uid 10001 --home-dir /data boltvoice \
    && install -d -o boltvoice /data

USER 10001
WORKDIR /data
ENV BOLTVOICE_HOME=/data
VOLUME /data
EXPOSE 8000

# The first start downloads the model.
HEALTHCHECK --start-period=30m --timeout=10s \
    CMD ["python", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/health')"]
ENTRYPOINT ["boltvoice", "serve", "--host", "0.0.0.0", "--log-format", "json"]
CMD ["shop", "--model", "bolt"]
