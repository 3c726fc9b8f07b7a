# One image for both roles. From the repository's root: docker build -f deploy/Dockerfile -t laneway .
ARG BASE=docker.io/library/python:3.11-slim-bookworm

FROM ${BASE} AS build
ENV PATH=/opt/laneway/bin:$PATH PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
WORKDIR /src
COPY requirements.txt ./
RUN python3 -m venv /opt/laneway && pip install --require-hashes --no-deps -r requirements.txt
COPY pyproject.toml README.md LICENSE ./
COPY shared shared
COPY ingress ingress
COPY workers workers
COPY cli cli
RUN pip freeze >locked.txt && pip install --no-deps . && pip check
# Your agent's libraries may add to the locked versions, and not change them. They come after Laneway itself, or a
# plugin that depends on it would make pip fetch whatever the index holds under that name.
COPY deploy/agent/requirements.txt agent.txt
RUN pip install --constraint locked.txt -r agent.txt

FROM ${BASE}
COPY --from=build /opt/laneway /opt/laneway
COPY deploy/healthcheck.py /opt/laneway/
COPY deploy/agent /app
# Handlers are imported from the working directory. Laneway writes nothing, so the root can be read-only.
# HOME is for libraries that keep a cache there.
WORKDIR /app
ENV PATH=/opt/laneway/bin:$PATH HOME=/tmp PYTHONDONTWRITEBYTECODE=1 PYTHONUNBUFFERED=1 \
    LANEWAY_CONFIG=/etc/laneway/laneway.json5 LANEWAY_METRICS_HOST=0.0.0.0
USER 10001:10001
EXPOSE 18789 9464 9465
HEALTHCHECK --interval=15s --timeout=10s --start-period=30s CMD ["python", "-IS", "/opt/laneway/healthcheck.py"]
ENTRYPOINT ["laneway"]
CMD ["ingress"]
