database: ${env:DATABASE_URL}
cluster:
  key: ${env:TOOLRAIL_KEY}
