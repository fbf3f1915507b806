# PostgreSQL, two replicas of the hub, and nginx for TLS. See docs/hub.md.
# It needs POSTGRES_PASSWORD (letters and digits) in .env, and tls/fullchain.pem and tls/privkey.pem.
name: observer-hub

x-hub: &hub
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  environment:
    OBSERVER_HUB_DATABASE_URL: postgresql://observer@database/observer
    PGPASSWORD: ${POSTGRES_PASSWORD:?put POSTGRES_PASSWORD in deploy/.env}
  depends_on:
    database:
      condition: service_healthy
  read_only: true
  cap_drop: [ALL]
  restart: unless-stopped

services:
  database:
    image: postgres:17
    environment:
      POSTGRES_USER: observer
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?put POSTGRES_PASSWORD in deploy/.env}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=observer]
      interval: 5s
      retries: 20
    restart: unless-stopped

  hub: *hub
  hub-2: *hub

  proxy:
    image: nginx:stable
    ports:
      - "443:443"
    volumes:
      - ./nginx.conf:/etc/nginx/conf.d/default.conf:ro
      - ./tls:/etc/nginx/tls:ro
    # nginx looks the replicas up when it starts, so it is restarted with them.
    depends_on:
      hub: {condition: service_healthy, restart: true}
      hub-2: {condition: service_healthy, restart: true}
    restart: unless-stopped

volumes:
  database:
