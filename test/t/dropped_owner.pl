# What a dropped role registered stays nobody's where a dump is restored, whoever has its number there.
use strict;
use warnings;
use PostgreSQL::Test::Utils;
use Test::More;
use Winnow 'start_server';

my $old = start_server('old');
my $new = start_server('new');

my $number = $old->safe_psql('postgres', "CREATE ROLE leaver; SELECT 'leaver'::regrole::oid");
is($new->safe_psql('postgres', "CREATE ROLE stranger; SELECT 'stranger'::regrole::oid"), $number, 'two roles have one number');
$_->safe_psql('postgres', 'CREATE ROLE heir') for $old, $new;
$old->safe_psql('postgres', <<'SQL');
CREATE EXTENSION pg_winnow;
GRANT USAGE ON SCHEMA winnow TO PUBLIC;
GRANT CREATE ON SCHEMA public TO leaver;
SET ROLE leaver;
CREATE TABLE item (id integer PRIMARY KEY);
CREATE TABLE item_in (id) AS VALUES ('1'), ('secret');
SELECT winnow.add_target('item', 'item'), winnow.add_source('item', 'old', origin => 'item_in'),
       winnow.add_error_code('late', 'Came late'), winnow.grant_duty('reviewer', 'heir');
SELECT winnow.try_run('item');
RESET ROLE;
REASSIGN OWNED BY leaver TO heir;
DROP OWNED BY leaver;
DROP ROLE leaver;
SQL

my $folder = PostgreSQL::Test::Utils::tempdir();
for my $form ('copy', 'inserts')
{
	$old->command_ok([ 'pg_dump', '-f', "$folder/$form", $form eq 'copy' ? () : '--inserts', 'postgres' ], "$form: dumped");
	$new->safe_psql('postgres', "CREATE DATABASE $form");
	$new->command_ok([ 'psql', '-Xq', '-v', 'ON_ERROR_STOP=1', '-d', $form, '-f', "$folder/$form" ], "$form: restored");
	is($new->safe_psql($form, 'SET ROLE stranger; SELECT count(*) FROM (SELECT FROM winnow.targets UNION ALL SELECT FROM winnow.rejects) AS seen'),
		0, "$form: the role with that number sees nothing");

	$new->safe_psql($form, "SELECT winnow.reassign_owned(owner, 'heir') FROM winnow.targets");
	is($new->safe_psql($form, "SELECT status, rows_unchanged FROM winnow.try_run('item'); SELECT count(*) FROM winnow.rejects"),
		"partial|1\n2", "$form: handed on, it runs and has its history");
}

done_testing();
