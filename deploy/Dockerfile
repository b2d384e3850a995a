# From the repository's root: docker build -f deploy/Dockerfile -t leafwatch .
FROM python:3.11-slim AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/leafwatch \
    && /opt/leafwatch/bin/pip install --no-cache-dir --constraint requirements/locked.txt \
        '.[avro,protobuf]'

FROM python:3.11-slim
COPY --from=build /opt/leafwatch /opt/leafwatch
# /tmp is the one place written to: numba keeps the compiled scoring code there.
ENV PATH=/opt/leafwatch/bin:$PATH HOME=/tmp NUMBA_CACHE_DIR=/tmp/numba
USER 10001:10001
WORKDIR /tmp
EXPOSE 9480
ENTRYPOINT ["leafwatch"]
CMD ["run"]
