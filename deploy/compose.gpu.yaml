# docker compose -f deploy/compose.yaml -f deploy/compose.gpu.yaml up
services:
  server:
    command: [--allow-plaintext, --device=cuda]
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: 1
              capabilities: [gpu, compute, utility, video]
