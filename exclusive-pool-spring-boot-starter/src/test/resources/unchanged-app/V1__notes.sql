create table note (id bigint primary key, body varchar(255));
insert into note values (1, 'migrated');
