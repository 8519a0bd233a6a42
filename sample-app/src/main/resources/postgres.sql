-- All tenants share one table. The pool keeps the name of a connection's tenant in app.tenant.
CREATE USER app PASSWORD 'app-secret';
CREATE USER reports PASSWORD 'reports-secret';
GRANT pg_read_all_stats TO app; -- lets the pool see at once which primary a standby follows

CREATE TABLE orders (tenant text NOT NULL DEFAULT current_setting('app.tenant'), amount int NOT NULL);
INSERT INTO orders SELECT 'alice', 10 FROM generate_series(1, 300);
INSERT INTO orders SELECT 'bob', 10 FROM generate_series(1, 200);
INSERT INTO orders SELECT 'carol', 10 FROM generate_series(1, 100);

ALTER TABLE orders ENABLE ROW LEVEL SECURITY;
CREATE POLICY own_orders ON orders TO app USING (tenant = nullif(current_setting('app.tenant', true), ''));
GRANT SELECT, INSERT ON orders TO app;
CREATE POLICY all_orders ON orders TO reports USING (true);
GRANT SELECT ON orders TO reports;

-- A mistake, on purpose: a tenant's table without a policy. The pool names it at start-up, and refuses tenants' SQL on it.
CREATE TABLE invoices AS SELECT * FROM orders;
GRANT SELECT ON invoices TO app;
