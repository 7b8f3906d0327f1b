FROM python:3.13-slim AS build
RUN pip install --no-cache-dir uv
WORKDIR /src
ENV UV_PROJECT_ENVIRONMENT=/opt/hub
COPY . .
RUN uv sync --frozen --no-dev --no-editable --all-extras --compile-bytecode --python python3

FROM python:3.13-slim
COPY --from=build /opt/hub /opt/hub
RUN useradd --create-home hub && install -d -o hub -g hub -m 700 /data
USER hub
# Plug-ins and hub.yaml are looked for here.
WORKDIR /home/hub
ENV PATH=/opt/hub/bin:$PATH HUB_DATA_DIR=/data
ARG HUB_ENCODER=Xenova/all-MiniLM-L6-v2
ENV HUB_ENCODER=$HUB_ENCODER
RUN agenthub download
VOLUME /data
EXPOSE 8000
HEALTHCHECK --start-period=60s \
    CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/readyz')"]
CMD ["agenthub", "serve", "--host", "0.0.0.0"]
