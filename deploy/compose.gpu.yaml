# docker compose -f deploy/compose.yaml -f deploy/compose.gpu.yaml up
# The host needs NVIDIA's driver, 580 or later, and its Container Toolkit.
services:
  akin:
    build:
      target: cuda
    image: akin:cuda
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: 1
              capabilities: [gpu]
