# docker compose -f deploy/compose.yaml up -d                   the daemon
# docker compose -f deploy/compose.yaml --profile demo up -d    with a simulated plant
#
# The containers share the host's network, so loopback is the host's and nothing is exposed.
name: streamer

x-common: &common
  image: streamer
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  network_mode: host
  restart: unless-stopped
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: local

services:
  daemon:
    <<: *common
    command: [streamer, run, /etc/streamer.toml, --state-dir, /state]
    stop_grace_period: 2m
    volumes:
      - ./streamer.toml:/etc/streamer.toml:ro
      - state:/state
      - cache:/cache

  simulator:
    <<: *common
    profiles: [demo]
    command: [streamer-sim, duffing, --noise, "0.01"]
    healthcheck:
      disable: true
    volumes:
      - cache:/cache

volumes:
  state:
  cache:
