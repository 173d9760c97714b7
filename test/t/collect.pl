# Collecting the files of a folder on the server.
use strict;
use warnings;
use PostgreSQL::Test::Utils;
use Test::More;
use Winnow qw(start_server);

my $node = start_server('collect');
my $folder = PostgreSQL::Test::Utils::tempdir;

sub sql { return $node->safe_psql('postgres', "SET ROLE clerk; $_[0]"); }
sub collect { return sql("SELECT string_agg(name, ' ' ORDER BY batch_id) FROM winnow.collect('item', '$folder'$_[0])"); }

# Writes a file as if so many seconds ago.
sub drop_off
{
	my ($name, $content, $age) = @_;

	append_to_file("$folder/$name", $content);
	utime time - $age, time - $age, "$folder/$name";
	return;
}

$node->safe_psql('postgres',
	'CREATE EXTENSION pg_winnow; CREATE ROLE clerk IN ROLE pg_read_server_files; GRANT ALL ON SCHEMA public, winnow TO clerk');
sql("CREATE TABLE item (id integer); SELECT winnow.add_target('item', 'item'), winnow.add_source('item', 'drop')");

drop_off('b.csv', "id\n1\n", 300);
drop_off('a.csv', "id\n2\n", 200);
drop_off('a copy.csv', "id\n2\n", 100);
drop_off($_, "id\n9\n", 100) for '.hidden', 'c.csv.part', 'notes.txt';
mkdir "$folder/old.csv" or die "cannot make a folder: $!";
is(collect(", '*.csv*'"), 'b.csv a.csv', 'files are taken oldest first, but for copies and unfinished ones');
is(collect(", '*.csv*'"), '', 'and once');
unlink "$folder/notes.txt";

drop_off('fresh.csv', "id\n3\n", 0);
is(collect(", settle => '1 hour'"), '', 'a file that may still be growing is left');
drop_off('fresh.csv', "4\n", 0);
is(collect(''), 'fresh.csv', 'until it has settled');
unlink "$folder/b.csv";
drop_off('b.csv', "id\n5\n", 300);
is(collect(''), 'b.csv', 'new bytes under an old name, size and time are taken');

drop_off("caf\xe9.csv", "id\n6\n", 300);
is(collect(''), 'caf\351.csv', 'a name in another encoding does not hold up the folder');

drop_off('ahead.csv', "id\n7\n", -3600);
sleep 1;
is(collect(", settle => '3.5 s'"), 'ahead.csv', 'a time in the future does not hold a file back');

sql("CALL winnow.run('item')");
is(sql("SELECT string_agg(id::text, ' ' ORDER BY id) FROM item"), '1 2 3 4 5 6 7', 'each row loads once');
like(($node->psql('postgres', "SELECT winnow.collect('item', '$folder/absent')"))[2], qr/could not open directory/, 'a missing folder is an error');

unlink "$folder/fresh.csv";
collect('');
sql(<<'SQL');
SELECT winnow.add_batch('item', 'later.csv', convert_to(E'id\n' || n, 'UTF8')) FROM generate_series(101, 200) AS n;
CALL winnow.run('item');
SELECT winnow.purge('0');
SQL
is(sql(q{SELECT string_agg(name, ' ' ORDER BY batch_id) FROM winnow.batches WHERE name <> 'later.csv'}),
	'a.csv b.csv caf\351.csv ahead.csv', 'a purge keeps the old batches whose files are still in the folder');
utime time - 50, time - 50, "$folder/a.csv";
is(collect(''), '', 'so one that is touched is not taken again');

done_testing();
