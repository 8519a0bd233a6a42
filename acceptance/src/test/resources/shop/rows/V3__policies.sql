alter table basket add tenant text not null default current_setting('app.tenant') check (tenant <> '');
alter table basket enable row level security, force row level security;
create policy own_rows on basket using (tenant = current_setting('app.tenant'));

alter table item add tenant text not null default current_setting('app.tenant') check (tenant <> '');
alter table item enable row level security, force row level security;
create policy own_rows on item using (tenant = current_setting('app.tenant'));

alter table audit add tenant text not null default current_setting('app.tenant') check (tenant <> '');
alter table audit enable row level security, force row level security;
create policy own_rows on audit using (tenant = current_setting('app.tenant'));

alter table tally add tenant text not null default current_setting('app.tenant') check (tenant <> '');
alter table tally enable row level security, force row level security;
create policy own_rows on tally using (tenant = current_setting('app.tenant'));
