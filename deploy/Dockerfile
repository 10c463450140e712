# From the repository's root: docker build -f deploy/Dockerfile -t gridsnip:0.1.0 .
# Both bases must be Debian or Ubuntu.
ARG BUILD_BASE=debian:13-slim
ARG RUNTIME_BASE=debian:13-slim

FROM ${BUILD_BASE} AS build
RUN apt-get update \
    && apt-get install --yes --no-install-recommends binutils ca-certificates curl
WORKDIR /src
COPY environment.yml ./
COPY scripts/environment.sh scripts/
RUN scripts/environment.sh base cuda
ENV PATH=/src/.env/build/bin:$PATH
COPY . .
# Empty for every architecture since Turing. One, such as 90-real, builds much sooner.
ARG CUDA_ARCHITECTURES=
ARG CMAKE_BUILD_PARALLEL_LEVEL
RUN cmake --preset demo -DGRIDSNIP_CUDA=ON "-DCMAKE_CUDA_ARCHITECTURES=$CUDA_ARCHITECTURES" \
    && cmake --build build \
    && cmake --install build --prefix /opt/gridsnip --strip \
    && strip --strip-unneeded /opt/gridsnip/lib/gridsnip/*.so* \
    && rm -r /opt/gridsnip/include /opt/gridsnip/lib/cmake /opt/gridsnip/lib/*.a

FROM ${RUNTIME_BASE}
# BusyBox has the health check's wget.
RUN apt-get update && apt-get install --yes --no-install-recommends busybox \
    && apt-get clean && rm -r /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --shell /usr/sbin/nologin gridsnip
COPY --from=build /opt/gridsnip /opt/gridsnip
# NVIDIA's runtime brings the driver. "video" is for the GPU's JPEG hardware.
ENV PATH=/opt/gridsnip/bin:$PATH NVIDIA_DRIVER_CAPABILITIES=compute,utility,video
USER 10001:10001
EXPOSE 50051 9090
HEALTHCHECK --interval=5s --timeout=3s --start-period=60s \
  CMD ["busybox", "wget", "-q", "-Y", "off", "-O", "-", "http://127.0.0.1:9090/healthz"]
# It starts only once it is given the TLS flags or --allow-plaintext.
ENTRYPOINT ["gridsnip-server", "--listen", "0.0.0.0:50051", "--metrics-listen", "0.0.0.0:9090"]
