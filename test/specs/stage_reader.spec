# A run does not wait for a session that has read its stage table, as pg_dump has.

setup
{
	CREATE TABLE item (id integer PRIMARY KEY, note text);
	CREATE TABLE landed AS SELECT n AS id, md5(n::text) AS note FROM generate_series(1, 20000) AS n;
	SELECT FROM winnow.add_target('item', 'item', mode => 'replace'), winnow.add_source('item', 'src', origin => 'landed');
}
setup { SELECT FROM winnow.try_run('item'); }
teardown
{
	SET client_min_messages = warning;
	SELECT FROM winnow.drop_target('item');
	DROP TABLE item, landed;
}

session dump
step lock { BEGIN; LOCK st_item_src, item, landed IN ACCESS SHARE MODE; }
step done { COMMIT; }

session loader
step run { SELECT status, rows_loaded FROM winnow.try_run('item'); }
step look { SELECT count(*) FROM st_item_src; }

permutation lock run look done
