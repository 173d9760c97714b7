# The update script gives the schema of a fresh install, and keeps what users have built on the old one.
# Until it has run, the library refuses the database.
use strict;
use warnings;
use Test::More;
use Winnow 'start_server';
use Winnow::Schema 'schema_difference';

my $node = start_server('update_schema');
$node->safe_psql('postgres', "CREATE DATABASE $_") for qw(fresh updated used);
$node->safe_psql('fresh', 'CREATE EXTENSION pg_winnow');
$node->safe_psql('updated', q{CREATE EXTENSION pg_winnow VERSION '0.1.0'; ALTER EXTENSION pg_winnow UPDATE});
is(schema_difference($node, 'updated', 'fresh'), '', 'the updated schema is that of a fresh install; src/update/ lacks any line marked +');

$node->safe_psql('used', <<'SQL');
CREATE EXTENSION pg_winnow VERSION '0.1.0';
CREATE TABLE item (id integer PRIMARY KEY);
CREATE ROLE auditor;
GRANT SELECT ON winnow._run TO auditor;
REVOKE SELECT ON winnow.rejects FROM PUBLIC;
GRANT SELECT ON winnow.rejects TO auditor;
REVOKE EXECUTE ON FUNCTION winnow.add_target, winnow.purge FROM PUBLIC;
GRANT EXECUTE ON FUNCTION winnow.add_target TO auditor;
SELECT format('CREATE VIEW my_%s AS TABLE winnow.%1$I', viewname) FROM pg_views WHERE schemaname = 'winnow' AND viewname !~ '^_' \gexec
SQL

my $refusal = qr/pg_winnow is at version 0\.1\.0 in this database, .* run ALTER EXTENSION pg_winnow UPDATE/;
for my $call (q{SELECT winnow.add_target('item', 'item')}, q{CALL winnow.run('item')}, q{SELECT winnow.try_run('item')},
	q{SELECT winnow.submit('item')}, q{SELECT winnow.export('item')})
{
	like(($node->psql('used', $call))[2], $refusal, "before the update, $call is refused");
}
is($node->safe_psql('used', q{SELECT winnow.check_document(d, '[{"path": "$.id", "kind": "required"}]') IS NULL FROM unnest(ARRAY['{}', '{"id": 1}']::jsonb[]) AS d}),
	"f\nt", 'check_document works before the update');
like(($node->psql('used', <<'SQL'))[2], $refusal, 'an update that was rolled back does not count');
BEGIN;
ALTER EXTENSION pg_winnow UPDATE;
SELECT winnow.add_target('item', 'item');
ROLLBACK;
SELECT winnow.add_target('item', 'item');
SQL

is($node->safe_psql('used', <<'SQL'), "\nitem", q{after the update the same session works, and so do users' views on ours});
ALTER EXTENSION pg_winnow UPDATE;
SELECT winnow.add_target('item', 'item');
SELECT name FROM my_targets;
SQL

my $rights = <<'SQL';
SELECT has_table_privilege(role, 'winnow._run', 'SELECT'), has_table_privilege(role, 'winnow.rejects', 'SELECT'),
       has_function_privilege(role, 'winnow.add_target'::regproc, 'EXECUTE'), has_function_privilege(role, 'winnow.purge'::regproc, 'EXECUTE')
FROM unnest('{auditor,public}'::name[]) AS role
SQL
is($node->safe_psql('used', $rights), "t|t|t|f\nf|f|f|f", q{users' grants and revocations stay});
$node->safe_psql('postgres', 'CREATE DATABASE restored');
$node->command_ok([ 'sh', '-c', 'pg_dump used | psql -Xq -v ON_ERROR_STOP=1 restored' ], 'the updated database is dumped and restored');
is($node->safe_psql('restored', $rights), "t|t|t|f\nf|f|f|f", 'with those grants and revocations');

done_testing();
