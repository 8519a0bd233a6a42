create schema common;

create table common.tenant (name text primary key, cap int);
insert into common.tenant (name) values ('acme'), ('globex'), ('initech');

create table common.plan (name text primary key);
insert into common.plan values ('free');

create table common.job (name text primary key, runs int not null);
insert into common.job values ('tally', 0);
