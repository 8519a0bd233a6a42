--liquibase formatted sql

--changeset app:1
create table remark (id int primary key);
insert into remark values (1);
