ARG BASE=python:3.13-slim

FROM ${BASE} AS build
COPY . /src
RUN python3 -m venv /opt/tokenweir \
    && /opt/tokenweir/bin/pip install --no-cache-dir -c /src/constraints.txt /src \
    && /opt/tokenweir/bin/pip uninstall --yes pip setuptools

FROM ${BASE}
RUN useradd --uid 10001 --user-group --no-create-home --home-dir /state --shell /usr/sbin/nologin tokenweir \
    && install -d -o tokenweir -g tokenweir -m 700 /state \
    && install -d /config/tokenweir
COPY --from=build /opt/tokenweir /opt/tokenweir
ENV PATH=/opt/tokenweir/bin:$PATH \
    PYTHONUNBUFFERED=1 \
    XDG_CONFIG_HOME=/config \
    XDG_DATA_HOME=/state/data \
    XDG_CACHE_HOME=/state/cache
USER 10001:10001
VOLUME /state
EXPOSE 8437
# http.client ignores HTTP_PROXY, which would otherwise send this check out of the container.
HEALTHCHECK --interval=30s --timeout=5s --start-period=15s \
    CMD ["python3", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8437, timeout=4); c.request('GET', '/healthz'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["tokenweir"]
CMD ["serve", "--host", "0.0.0.0", "--port", "8437"]
