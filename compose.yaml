# So that `docker compose up` works from here.
name: akin
include:
  - deploy/compose.yaml
