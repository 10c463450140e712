# docker compose -f deploy/compose.yaml up
# Plaintext, so the ports are published on this machine's loopback only.
name: gridsnip
services:
  server:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
      args:
        CUDA_ARCHITECTURES: ${CUDA_ARCHITECTURES:-}
    image: gridsnip:0.1.0
    command: [--allow-plaintext]
    ports:
      - 127.0.0.1:50051:50051
      - 127.0.0.1:9090:9090
    mem_limit: 8g
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    restart: unless-stopped
    stop_grace_period: 30s
