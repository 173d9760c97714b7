# The winnow command, as a role with no special rights.
use strict;
use warnings;
use IO::Compress::Gzip qw(gzip);
use IPC::Run;
use JSON::PP qw(decode_json);
use PostgreSQL::Test::Utils;
use Test::More;
use Winnow qw(start_server run_winnow);

my $node = start_server('command');
my $folder = PostgreSQL::Test::Utils::tempdir;
chdir $folder or die "cannot enter $folder: $!";
local @ENV{qw(PGHOST PGPORT PGDATABASE)} = ($node->host, $node->port, 'postgres');

sub sql { return $node->safe_psql('postgres', "SET ROLE clerk; $_[0]"); }
sub rows { return sql("SELECT string_agg(r::text, ' ' ORDER BY r) FROM $_[0] AS r"); }

sub save
{
	my ($name, $content) = @_;
	unlink $name;
	append_to_file($name, $content);
	return $name;
}

# Runs the command, with a reference to its standard input among the arguments if it has one.
sub winnow
{
	my @arguments = @_;
	my ($input) = grep { ref } @arguments;

	return run_winnow($input ? $$input : '', '-U', 'clerk', grep { !ref } @arguments);
}

$node->safe_psql('postgres', 'CREATE ROLE clerk LOGIN; GRANT CREATE ON SCHEMA public TO clerk');
sql('CREATE TABLE beer (id integer PRIMARY KEY, name varchar(8) NOT NULL, brewed date)');
save('beers.csv', "Our beers\nID;Name;Brewed\n1;Pils;2031-01-02\n2;=cmd|calc!A0;\nx;00420;\n4;Bock\n5;;\n");
like(winnow(qw(load beer beers.csv))->{err}, qr/CREATE EXTENSION pg_winnow/, 'a missing extension is named');
$node->safe_psql('postgres', 'CREATE EXTENSION pg_winnow; GRANT USAGE ON SCHEMA winnow TO clerk');

$node->safe_psql('postgres', 'CREATE ROLE guest LOGIN; GRANT USAGE ON SCHEMA winnow TO guest; GRANT ALL ON beer TO guest');
like(winnow(qw(load -U guest beer beers.csv))->{err}, qr/denied for schema public.*Put a schema of yours/s, 'and so is a missing schema of one\'s own');

# Usage.
like(run_output('--help'), qr/load TABLE.*Exit status/s, '--help lists the commands');
like(run_output(qw(load --help)), qr/--dry-run/, 'and each has its own');
sub run_output { return (run_command([ 'winnow', @_ ]))[0]; }
is(winnow(@$_)->{code}, 2, "bad usage: @$_")
  for [], ['brew'], ['load'], [qw(run a b)], [qw(load beer beers.csv --frob)], [qw(load beer beers.csv --mode upsert)],
  [qw(load beer beers.csv --options {)], [qw(load beer beers.csv --metadata {)], [qw(load beer beers.csv --date-order ymd)];
is(winnow(@$_)->{code}, 1, "failure: @$_")
  for [qw(load wine beers.csv)], [qw(load beer beers.csv absent.csv)], [qw(run wine)], [qw(rejects wine)], [qw(status -d absent)];
is(sql('SELECT count(*) FROM winnow.targets'), 0, 'none of them leaves anything behind');

# The round trip.
my $dry = winnow(qw(load beer beers.csv --dry-run));
is($dry->{code}, 3, 'a dry run finds the rejects');
like($dry->{out}, qr/5 read, 1 would load, 4 rejected/, 'and counts them');
is(rows('beer') . winnow(qw(run beer))->{out}, "beer: nothing to do\n", 'but loads and queues nothing');

my $load = winnow(qw(load beer beers.csv));
is($load->{code}, 3, 'a load with rejects exits with 3');
like($load->{out}, qr/5 read, 1 loaded, 4 rejected.*id: "x" is not a number.*Next: winnow rejects -U clerk beer/s,
	'the summary has the counts, the reasons and the next command');
like($load->{err}, qr/skipped above the header: "Our beers"/, 'the title is shown');
like(winnow(qw(load beer beers.csv))->{err}, qr/has been sent .* before, as batch \d+.*--again/s, 'the same file is refused');
is(decode_json(winnow(qw(status --json))->{out})->{targets}[0]{open_rejects}, 4, 'status counts the open rejects');

my $sheet = winnow(qw(rejects beer))->{out};
like($sheet, qr/_reasons,ID,Name,Brewed,_raw,_write_off\n.*,2,"'=cmd\|calc!A0",.*,x,'00420,.*,"4;Bock",\n/s,
	'the sheet keeps formulas and leading zeros as text, and has a malformed line');
is(winnow('fix', save('same.csv', $sheet))->{out}, "0 fixed, 0 written off\n", 'an untouched sheet changes nothing');
like(winnow('fix', save('noted.csv', $sheet =~ s/\n/,Remarks\n/gr))->{err}, qr/"Remarks" is no column of the rows/, 'a column of remarks is left out');
like(winnow('fix', save('renamed.csv', $sheet =~ s/,Name,/,Title,/r))->{err}, qr/error: line 2: .*no column "Title"/, 'but not one that was renamed');
is(scalar @{ decode_json(winnow(qw(rejects --json))->{out}) }, 4, 'rejects has JSON too');

like(winnow('fix', save('bad.csv', ($sheet =~ s/,x,/,3,/r) . "999,,,,,,1,,,,\n"))->{err}, qr/line 6: you have no reject 999/, 'a bad line is named');
is(sql('SELECT count(*) FROM winnow.corrections'), 0, 'and nothing of its sheet is applied');
like(winnow(qw(fix beers.csv))->{err}, qr/no column _reject_id/, 'another file is not taken for a sheet');

$sheet =~ s/,x,/,3,/;
$sheet =~ s/"'=cmd\|calc!A0"/'=too long again/;
$sheet =~ s/,,,,"4;Bock"/,4,Bock,,"4;Bock"/;
$sheet =~ s/(,5,,,,)\n/$1never brewed\n/;
my $fix = winnow(qw(fix beer), save('fixed.csv', $sheet), '--why', 'asked the brewer');
like($fix->{out}, qr/^3 fixed, 1 written off\nbeer: 3 read, 2 loaded, 1 rejected/, 'fix records the changes and reprocesses');
is($fix->{code}, 3, 'a row that fails again is a reject');
$sheet =~ s/'=too long again/'=ok/;
$sheet =~ s/("[^"]*")|,/$1 \/\/ ';'/ge;
$sheet =~ s/\n/\r\n/g;
$sheet =~ s/_reject_id/Reject ID/;
is(winnow('fix', save('fixed.csv', $sheet))->{code}, 0, 'the same sheet can be corrected again, as a spreadsheet saves it');
is(rows('beer'), '(1,Pils,2031-01-02) (2,=ok,) (3,00420,) (4,Bock,)', 'each row has loaded once, without the apostrophes');
is(sql("SELECT DISTINCT why FROM winnow.corrections WHERE action = 'write_off'"), 'never brewed', 'the write-off has its reason');

# Sheets of several sources, and of an earlier delivery.
sql('CREATE TABLE host (id integer, first_name text); CREATE TABLE guest (LIKE host); CREATE TABLE cook (LIKE host)');
winnow(qw(load host), \"id,first_name\nx,Ann\n");
winnow(qw(load guest), \"id,first name\nx,Bob\n");
winnow(qw(load cook), \"ID,First_Name\nx,Cy\n");
$sheet = winnow('rejects')->{out};
is(winnow('fix', '-', \$sheet)->{out}, "0 fixed, 0 written off\n", 'one source\'s column is not taken for another\'s');
winnow('fix', '-', \($sheet =~ s/,x,/,1,/gr));
is(rows('host') . rows('guest') . rows('cook'), '(1,Ann)(1,Bob)(1,Cy)', 'and each row keeps its own values');

sql('CREATE TABLE hit (id integer, _source text, _raw text)');
winnow(qw(load hit), \"id,_source,_raw\nx,web,r\n");
winnow('fix', '-', \(winnow(qw(rejects hit))->{out} =~ s/,x,web,/,1,app,/r));
is(rows('hit'), '(1,app,r)', 'a column may be named like one of the sheet\'s own');

winnow(qw(load hit), \"id,_source,_raw\ny,4006381333931,12E3\n");
like(winnow(qw(rejects hit))->{out}, qr/,y,'4006381333931,'12E3,/, 'a code that a spreadsheet would round is kept as text');

sql('CREATE TABLE stock (id integer PRIMARY KEY, qty integer, note text)');
winnow(qw(load stock), \"id,qty,note\n1,x,old\n");
$sheet = winnow(qw(rejects stock))->{out};
winnow('fix', '-', \($sheet =~ s/,x,old,/,y,old,/r));
winnow(qw(load stock), \"id,qty,note\n1,x,new\n");
like(winnow('fix', '-', \($sheet =~ s/,x,old,/,5,old,/r))->{err} . rows('stock'), qr/left out.*Export the rejects again.*\n$/s,
	'an old sheet does not overwrite a newer delivery');
like(winnow('fix', '-', \($sheet =~ s/,x,old,/,y,older,/r))->{err}, qr/no longer open.*newer reject/s, 'in any of its cells');

# Which run is the command's.
sql(<<'END');
CREATE TABLE tag (id integer PRIMARY KEY);
CREATE TABLE tag_in AS SELECT 'x' AS id;
SELECT winnow.add_target('tag', 'tag'), winnow.add_source('tag', 'old', 'tag_in'), winnow.add_rule('tag.old', 10, 'up', assign => 'id = upper(id)');
END
winnow(qw(run tag));
winnow(qw(run tag.old --rule up));
like(winnow(qw(run host))->{out}, qr/^host: nothing to do/, 'an earlier run of one rule is not taken for it');
is(winnow(qw(-qd postgres run tag))->{code}, 3, 'nor does it decide the exit status; and options may be joined before the verb');

# Inputs and options.
gzip(\"id,name,brewed\n6,Ale,NULL\n7,Lager,03/04/2031\n", 'more.csv.gz');
my $json = decode_json(winnow(qw(load beer more.csv.gz --nulls NULL --date-order dmy --json))->{out});
is("$json->{status} $json->{rows_loaded} $json->{batches}[0]{name}", 'succeeded 2 more.csv', 'gzip, reading options and --json work');
is(sql('SELECT brewed FROM beer WHERE id = 7'), '2031-04-03', 'the date is read as asked');
like(winnow(qw(load beer), save('cut.gz', substr(slurp_file('more.csv.gz'), 0, -12)))->{err}, qr/cut short/, 'a truncated gzip file is refused');
gzip(\"13,Dunkel,\n", \my $piece);
gzip(\"id,name,brewed\n", \my $head);
like(winnow(qw(load beer), \"${head}13,Dunkel,\n")->{err}, qr/error: .*(follow|damaged)/, 'so is one with plain rows after it');
like(winnow(qw(load beer), \"$head$piece")->{out}, qr/1 read, 1 loaded/, 'but gzip data may come in pieces');
like(winnow(qw(load beer), map { save($_, "id,name,brewed\n14,Alt,\n") } qw(one.csv two.csv))->{err}, qr/"two.csv" has the same bytes/,
	'a copy among the files is refused');
is(winnow(qw(load beer --mode merge --absent keep), \'{"id": 1, "name": "Pilsner"}')->{code}, 0, 'the standard input loads, here as JSON');
is(winnow(qw(load beer - --mode replace), \"id,name,brewed\n8,Stout,\n")->{code}, 0, '--mode replace is accepted');
winnow(qw(load beer), \"id,name,brewed\n9,Porter,\n");
is(rows('beer'), '(8,Stout,) (9,Porter,)', 'and holds for that load only');

like(winnow(qw(load --dry-run beer), \"id,name,brewed\n10,Zoigl,05/06/2031\n")->{out}, qr/or: load or run beer\.file again with --date-order dmy/,
	'a run that saved nothing does not advise reprocessing');
like(winnow(qw(load beer), \"id,name,brewed\n11,Keller,05/06/2031\n")->{out}, qr/or: winnow run .* --reprocess --date-order dmy/,
	'a reason that asks for an option comes with its command');
winnow(qw(run beer --reprocess --date-order dmy));
is(sql('SELECT brewed FROM beer WHERE id = 11'), '2031-06-05', 'which loads the row');

is(winnow(qw(load beer), save("caf\xe9.csv", "id,name,brewed\n12,Wit,\n"))->{code}, 0, 'a file loads whatever the encoding of its name');
like(decode_json(winnow(qw(load beer --json), "absent\xe9.csv")->{out})->{error}, qr/"absent\?.csv"/, 'and an error about one is still JSON');
save('tilde.csv', "id~name~brewed\n10~Mild~\n");
is(winnow(qw(load beer tilde.csv))->{code}, 1, 'a file that cannot be read is a failure');
is(winnow(qw(load beer tilde.csv --delimiter ~))->{code}, 0, 'and can be sent again with an option');

sql('CREATE TABLE "Order Details" ("Qty" integer)');
like(winnow('load', 'Order Details', 'beers.csv')->{err}, qr/columns were read as: /, 'a file that fits no column says what it has');
is(winnow('load', 'Order Details', \"qty\n1\n")->{code}, 0, 'and is not in the way of the right one');

# A nightly feed that pauses.
sql(q{CREATE TABLE keg (id integer PRIMARY KEY); CREATE TABLE keg_in AS SELECT 'x' AS id;
      SELECT winnow.add_target('keg', 'keg', area => 'cellar'), winnow.add_source('keg', 'src', 'keg_in'), winnow.add_interface('night');
      SELECT winnow.add_event('night', 1, 'check', 'validate', 'cellar'), winnow.add_event('night', 2, 'look', 'review'),
             winnow.add_event('night', 3, 'load', 'run', 'cellar')});
my $paused = winnow(qw(run night));
is($paused->{code}, 3, 'a run that waits on rejects is not clean');
my ($waiting) = $paused->{out} =~ /winnow\.accept\((\d+), why\)/;
like($paused->{out}, qr/Next: winnow rejects .*night/, 'it says how to see them');
my $night_sheet = winnow(qw(rejects night))->{out};
is($night_sheet =~ tr/\n//, 2, 'an interface has the rejects of its scopes alone');
is(winnow(qw(fix night), save('night.csv', $night_sheet =~ s/,x,/,7,/r))->{code}, 0, 'they can be fixed');
sql("SELECT winnow.accept($waiting, 'fixed')");
is(rows('keg'), '(7)', 'and the run that it named then loads them');

# Ctrl-C.
sql("SELECT winnow.add_rule('order_details.file', 10, 'slow', assign => 'qty = qty || pg_sleep(600)::text')");
my $slow = IPC::Run::start([ qw(winnow load -U clerk order_details), save('slow.csv', "qty\n2\n") ], \'', \my $out, \my $err);
$node->poll_query_until('postgres', "SELECT count(*) = 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'") or die 'no run';
$slow->signal('INT');
$slow->finish;
is($slow->full_result(0) >> 8, 1, 'Ctrl-C is a failure');
is(sql("SELECT last_status || ' ' || state FROM winnow.targets AS t JOIN winnow.batches AS b ON target = t.name WHERE b.name = 'slow.csv'"),
	'cancelled discarded', 'it cancels the run on the server, and leaves nothing queued');
sql("SELECT winnow.drop_rule('order_details.file', 'slow')");
is(winnow(qw(load order_details slow.csv))->{code}, 0, 'the file can then be loaded');

sql('CREATE TABLE rehearsed (id integer PRIMARY KEY, size integer)');
save('sizes.csv', "id,size\n1,big\n");
winnow(qw(load --dry-run rehearsed sizes.csv));
like(winnow('fix', save('sized.csv', winnow(qw(rejects rehearsed))->{out} =~ s/,1,big,/,1,9,/r))->{err},
	qr/apply when the rows are loaded again/, 'fix says why the rows of a dry run do not load yet');
winnow(qw(load rehearsed sizes.csv));
is(rows('rehearsed'), '(1,9)', 'and then they do');

chdir '/' or die "cannot leave $folder: $!";
done_testing();
