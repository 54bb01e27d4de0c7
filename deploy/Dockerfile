# From the top of the repository:  docker build -f deploy/Dockerfile -t streamer .
FROM python:3.11-slim AS build
WORKDIR /source
RUN python -m venv /opt/streamer
COPY pyproject.toml requirements.lock README.md LICENSE ./
COPY streamer streamer
COPY sims sims
RUN /opt/streamer/bin/pip install --no-cache-dir --constraint requirements.lock .

FROM python:3.11-slim
COPY --from=build /opt/streamer /opt/streamer
RUN useradd --uid 10001 --no-create-home streamer \
    && install -d -o streamer -m 0700 /state /cache
# Compiled code suits one processor, so it is kept in a volume and not in the image.
ENV PATH=/opt/streamer/bin:$PATH \
    STREAMER_CACHE_DIR=/cache \
    NUMBA_CACHE_DIR=/cache/numba \
    OPENBLAS_NUM_THREADS=1
USER streamer
VOLUME ["/state", "/cache"]
HEALTHCHECK --start-period=5m --timeout=20s CMD ["streamer", "ctl", "health"]
CMD ["streamer", "run", "--state-dir", "/state"]
