# The extension's schema in a database, as text that can be compared.
package Winnow::Schema;

use strict;
use warnings;
use Exporter 'import';
use PostgreSQL::Test::Utils;

our @EXPORT_OK = qw(schema_difference);

# pg_dump leaves out an extension's members, so it reads a copy in which they are ordinary objects.
sub extension_schema
{
	my ($node, $database) = @_;
	my $unseen_by_dump = $node->safe_psql($database, <<'SQL');
SELECT 'member ' || pg_describe_object(classid, objid, 0) FROM pg_depend JOIN pg_extension AS e ON e.oid = refobjid
WHERE extname = 'pg_winnow' AND deptype = 'e' AND classid <> 'pg_type'::regclass
UNION ALL
SELECT format('dumped %s %s', relation::regclass, filter)
FROM pg_extension, unnest(extconfig, extcondition) AS c (relation, filter) WHERE extname = 'pg_winnow'
UNION ALL
SELECT format('trigger %s %s %s', conname, tgfoid::regproc, tgenabled)
FROM pg_trigger JOIN pg_constraint AS c ON c.oid = tgconstraint WHERE connamespace = 'winnow'::regnamespace
ORDER BY 1
SQL

	$node->safe_psql('template1', "CREATE DATABASE schema_copy TEMPLATE $database");
	$node->safe_psql('schema_copy', q{DELETE FROM pg_depend WHERE deptype = 'e'; DELETE FROM pg_init_privs WHERE privtype = 'e'});
	my ($dump, $errors) = run_command([ 'pg_dump', '--schema-only', '--schema=winnow', '-d', $node->connstr('schema_copy') ]);
	die "pg_dump failed: $errors\n" if $dump !~ /^CREATE PROCEDURE winnow\.run\(/m;
	$node->safe_psql('template1', 'DROP DATABASE schema_copy');
	return join "\n", (grep { !/^(--|\\|$)/ } split /\n/, $dump), "$unseen_by_dump\n";
}

# What "diff -u" prints for the schemas of two databases; nothing if they are the same.
sub schema_difference
{
	my ($node, @databases) = @_;
	my $folder = PostgreSQL::Test::Utils::tempdir();

	append_to_file("$folder/$_", extension_schema($node, $_)) for @databases;
	return join '', run_command([ 'diff', '-u', map { "$folder/$_" } @databases ]);
}

1;
