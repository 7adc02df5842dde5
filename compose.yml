# See docs/docker.md.
services:
  tokenweir:
    build: .
    ports:
      - "127.0.0.1:8437:8437"
    volumes:
      - state:/state
    extra_hosts:
      - "host.docker.internal:host-gateway"
    restart: unless-stopped
    # Docker's default of 10 s would cut off a reply that is still streaming.
    stop_grace_period: 2m
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

volumes:
  state:
