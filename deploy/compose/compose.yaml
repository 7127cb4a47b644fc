# Three replicas on PostgreSQL, behind a plain load balancer. See docs/deploy.md.
name: toolrail

services:
  toolrail:
    image: ${TOOLRAIL_IMAGE:-toolrail}
    deploy: {replicas: 3}
    environment:
      DATABASE_URL: postgres://toolrail:${POSTGRES_PASSWORD:?put it in .env}@postgres/toolrail?sslmode=disable
      TOOLRAIL_KEY: ${TOOLRAIL_KEY:?put 32 random characters or more in .env}
    volumes:
      - ./toolrail.yaml:/config/toolrail.yaml:ro
    networks: [default, database]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    stop_grace_period: 30s
    restart: unless-stopped
    depends_on:
      postgres: {condition: service_healthy}

  postgres:
    image: ${POSTGRES_IMAGE:-postgres:17}
    environment:
      POSTGRES_USER: toolrail
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?put it in .env}
    volumes:
      - database:/var/lib/postgresql/data
    networks: [database]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, toolrail]
      interval: 2s
      retries: 60
    restart: unless-stopped

  balancer:
    image: ${HAPROXY_IMAGE:-haproxy:3.0}
    ports:
      - 127.0.0.1:8013:8013
    volumes:
      - ./haproxy.cfg:/usr/local/etc/haproxy/haproxy.cfg:ro
    restart: unless-stopped
    depends_on: [toolrail]

networks:
  database: {internal: true}

volumes:
  database:
