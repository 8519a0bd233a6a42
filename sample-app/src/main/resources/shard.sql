-- One shard's users and data, for H2 and PostgreSQL alike.
CREATE USER app PASSWORD 'app-secret';
CREATE USER alice PASSWORD 'alice-secret';
CREATE USER bob PASSWORD 'bob-secret';
CREATE USER carol PASSWORD 'carol-secret';

CREATE TABLE orders AS SELECT n AS id, MOD(n, 100) AS amount FROM generate_series(1, 1000) AS numbers(n);
GRANT SELECT ON orders TO alice;
GRANT SELECT ON orders TO bob;
GRANT SELECT ON orders TO carol;
