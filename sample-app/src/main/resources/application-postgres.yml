# Run shard.sql on each server first.
exclusive:
  pool:
    url: jdbc:postgresql://{node}/${SAMPLE_DATABASE:postgres}
    nodes: ${SAMPLE_NODES:localhost:5432}
