FROM python:3.11-slim

ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PYTHONUNBUFFERED=1

# PyTorch's CPU build is several GB smaller than its default one. For a GPU, name one such as cu130.
ARG TORCH_BACKEND=cpu
WORKDIR /src
COPY constraints.txt ./
RUN pip install uv && uv pip install --system --no-cache --compile-bytecode \
    --torch-backend "$TORCH_BACKEND" --constraint constraints.txt torch

COPY pyproject.toml README.md ./
COPY prunery prunery
RUN pip install --constraint constraints.txt ".[hub,s3]"

RUN useradd --uid 10001 --create-home prunery && install --directory --owner prunery /data
USER prunery
WORKDIR /data
ENV PRUNERY_DATA_DIR=/data HF_HOME=/data/hub
VOLUME /data

EXPOSE 8000
HEALTHCHECK --interval=15s --timeout=10s --start-period=60s \
    CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/healthz')"]

# The server refuses to listen beyond loopback unless PRUNERY_API_TOKEN is set.
ENTRYPOINT ["prunery"]
CMD ["serve", "--host", "0.0.0.0", "--port", "8000"]
