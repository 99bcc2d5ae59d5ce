# Targets: cpu (the default), cuda and bench. See docs/deploy.md.
ARG CPU_BASE=debian:12-slim
ARG CUDA_BUILD_BASE=nvidia/cuda:13.0.0-devel-ubuntu24.04
ARG CUDA_BASE=nvidia/cuda:13.0.0-runtime-ubuntu24.04

FROM ${CPU_BASE} AS build-cpu
WORKDIR /src
COPY . .
RUN ./dev package

FROM ${CUDA_BUILD_BASE} AS build-cuda
WORKDIR /src
COPY . .
RUN ./dev package && test -f build/akin-gpu.so

# The benchmark and its CPU peers.
FROM build-cpu AS bench
RUN ./dev bench --help && useradd --uid 10001 --create-home akin && chown akin . build
USER 10001
ENTRYPOINT [".venv/bin/python", "-m", "tests.bench"]

# Without a driver or a card, this image serves from the CPU and says why.
FROM ${CUDA_BASE} AS cuda
COPY --from=build-cuda /src/build/akin_*.deb /src/deploy/prepare-image.sh /tmp/akin/
RUN /tmp/akin/prepare-image.sh
ENV AKIN_DATA=/data AKIN_LISTEN=0.0.0.0:6333
USER 10001
VOLUME /data
EXPOSE 6333
HEALTHCHECK --interval=10s --timeout=5s --start-period=10m \
  CMD curl -fsk "http${AKIN_TLS_CERT:+s}://127.0.0.1:${AKIN_LISTEN##*:}/readyz" || exit 1
ENTRYPOINT ["akin"]
CMD ["serve"]

FROM ${CPU_BASE} AS cpu
COPY --from=build-cpu /src/build/akin_*.deb /src/deploy/prepare-image.sh /tmp/akin/
RUN /tmp/akin/prepare-image.sh
ENV AKIN_DATA=/data AKIN_LISTEN=0.0.0.0:6333
USER 10001
VOLUME /data
EXPOSE 6333
HEALTHCHECK --interval=10s --timeout=5s --start-period=10m \
  CMD curl -fsk "http${AKIN_TLS_CERT:+s}://127.0.0.1:${AKIN_LISTEN##*:}/readyz" || exit 1
ENTRYPOINT ["akin"]
CMD ["serve"]
