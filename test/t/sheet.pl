# The sheet of rejects after a spreadsheet has saved it, after others' fixes, and in a SQL_ASCII database.
use strict;
use warnings;
use JSON::PP qw(decode_json);
use MIME::QuotedPrint qw(decode_qp);
use PostgreSQL::Test::Utils;
use Test::More;
use Winnow qw(start_server run_winnow);

my $node = start_server('sheet');
local @ENV{qw(PGHOST PGPORT PGDATABASE)} = ($node->host, $node->port, 'postgres');

sub sql { return $node->safe_psql($ENV{PGDATABASE}, $_[0]); }
sub rows { return sql("SELECT string_agg(r::text, ' ' ORDER BY r) FROM $_[0] AS r"); }

sub fix { my ($sheet, @options) = @_; return run_winnow($sheet, qw(fix -), @options); }

# Makes a table, loads a file into it, and gives the sheet of its rejects.
sub sheet_of
{
	my ($table, $columns, $file) = @_;

	sql("CREATE TABLE $table ($columns)");
	run_winnow($file, 'load', $table);
	return run_winnow('', 'rejects', $table)->{out};
}

# Loads a row for each pair, with a bad id. Its sheet gets a good one, and the pair's second text in the other cell.
sub notes_after
{
	my ($table, $pairs, @options) = @_;
	my $n = 0;
	my $sheet = sheet_of($table, 'id integer, note text', join '', "id,note\n", map { 'x' . $n++ . qq{,"$_->[0]"\n} } @$pairs);

	$sheet =~ s/,x(\d+),.*,,$/,$1,"$pairs->[$1][1]",,/mg;
	my $said = fix($sheet, @options)->{err};
	return ([ map { substr $_, 1, -1 } split /\n/, sql("SELECT '<' || coalesce(note, '') || '>' FROM $table ORDER BY id") ], $said);
}

my @rewrites = (
	[ '1.10', '1.1' ], [ '2.00', '2' ], [ '4.8', '4,8' ], [ '4.8', '04. Aug' ], [ '4.8', '04.08.2031' ], [ '.5', '0.5' ], [ '+5', '5' ],
	[ '1,234.50', '1234.5' ], [ '1.100', '1100' ], [ '(5)', '-5' ], [ '5.5%', '5.50%' ], [ '$5', '$5.00 ' ], [ '12E3', '1.20E+04' ],
	[ '0.000012345', '1.23E-05' ], [ '0.12345678912345', '0.123456789' ], [ '4006381333931', '4.00638E+12' ],
	[ '4111111111111111', '4111111111111110' ], [ '00420', '420' ], [ '12 ', '12' ], [ 'Ann ', 'Ann' ], [ ' Ann', 'Ann' ],
	[ 'true', 'TRUE' ], [ 'False', 'FALSCH' ], [ '2031-01-02', '1/2/2031' ], [ '2031-01-02', '02.01.31' ], [ '2031-01-02', '2-Jan-31' ],
	[ '03/04/2031', '3/4/2031' ], [ '03/04/2031', '2031-03-04' ], [ '2031-01-02 15:04:05', '1/2/2031 15:04' ],
	[ '2031-01-02T15:04:05', '01/02/31 03:04 PM' ], [ '1-2', '2-Jan' ], [ 'MARCH1', '1-Mar' ], [ '9:30', '09:30:00 AM' ],
	[ "\xc5\x81\xc3\xb3d\xc5\xba", "?\xc3\xb3d?" ]);
my @edits = (
	[ '1.10', '1.2' ], [ '1.5', '15' ], [ '4.8', '8.4' ], [ '4.8', '4' ], [ '4.85', '4.9' ], [ '5', '-5' ], [ '5', '5 kg' ], [ '7', '' ], [ '', '0' ],
	[ 'true', 'FALSE' ], [ 'ann', 'Ann' ], [ 'Flat 12-3', 'Flat 12' ], [ '2031-01-02', '2031-02-01' ], [ '2031-01-02', '1/3/2031' ],
	[ '1931-01-02', '2031-01-02' ], [ '2031-01-02', '2-Feb-31' ], [ '9:30', '9:30 PM' ], [ '4006381333931', '4006381333932' ], [ 'Hooft', "'t Hooft" ]);

sql('CREATE EXTENSION pg_winnow');
my ($notes, $said) = notes_after('saved', \@rewrites);
is_deeply($notes, [ map { $_->[0] } @rewrites ], 'a cell that a spreadsheet has rewritten stays as it was');
like($said, qr/33 cells were only respelled.*line 2 has "1.1" for "1.10".*--as-typed/s, 'and a notice says so');
is(sql('SELECT DISTINCT column_name FROM winnow.corrections'), 'id', 'only the corrections are recorded');
is_deeply((notes_after('edited', \@edits))[0], [ map { $_->[1] } @edits ], 'an edit of a good cell is a fix');
is_deeply((notes_after('typed', [ [ '1.10', '1.1' ], [ 'Ann ', 'Ann' ] ], '--as-typed'))[0], [ '1.1', 'Ann' ], 'and with --as-typed, any is');
is_deeply((notes_after('guarded', [ [ '007', "'7" ], [ '1-2', "'01-02" ], [ '007', "'none" ] ]))[0], [ '7', '01-02', 'none' ],
	'so is one behind the apostrophe');

my $sheet = sheet_of('failing', 'n integer, day date, code varchar(3), price text, part text',
	"n,day,code,price,part\n1.50,2031-01-02,abc,1.10,1-2\n2,03/04/2031,abc,1.10,\n3,2031-01-02,1.10,4.8,\n");
like($sheet, qr/,'1.50,2031-01-02,abc,1.10,'1-2,.*,2,'03\/04\/2031,abc,.*,3,2031-01-02,'1.10,4.8,/s,
	'a failing value, and an unusual one, is kept from a spreadsheet');
is(fix($sheet)->{out}, "0 fixed, 0 written off\n", 'and comes back unchanged');
fix($sheet =~ s/,'1.50,/,'1,/r =~ s/'03\/04\/2031/2031-04-03/r =~ s/'?1\.10,/1.1,/gr);
is(rows('failing'), '(1,2031-01-02,abc,1.10,1-2) (2,2031-04-03,abc,1.10,) (3,2031-01-02,1.1,4.8,)', 'its respelling is a fix');

# In a file from elsewhere, these would raise a doubt about its quote or its format.
my %doubtful = (quoted => q{'Ann'}, feet => q{6'}, null_word => '\N', backslash => 'C:\\');
for my $table (sort keys %doubtful)
{
	sql("CREATE TABLE $table (id integer, note text)");
	run_winnow("id,note\nx,$doubtful{$table}\n", 'load', $table, '--format', 'csv', '--quote', '"');
	fix(run_winnow('', 'rejects', $table)->{out} =~ s/,x,/,1,/r);
	is(sql("SELECT note FROM $table"), $doubtful{$table}, "a sheet with $doubtful{$table} in a cell is read back");
}

# Sheets that are older than a fix.
sql('CREATE ROLE colleague LOGIN SUPERUSER');
$sheet = sheet_of('trio', 'a integer, b integer, c integer', "a,b,c\nx,2,y\nz,5,6\n");
sub trio { my ($cells, @options) = @_; return fix($sheet =~ s/,x,2,y,/,$cells,/r, @options); }
trio('1,99,y', qw(-U colleague));
my $late = trio('7,2,3');
like("$late->{code} $late->{err}", qr/^3 .*line 2 is left out: "a" of reject \d+ has been changed since.*Export/s, 'a fix is not overwritten');
like(fix($sheet =~ s/(,x,2,y,,)/$1junk/r)->{out}, qr/0 written off/, 'nor is its row written off');
is(fix($sheet =~ s/,z,/,4,/r)->{err} . rows('trio'), '(4,5,6)', 'a line that is as it was says nothing');
is(trio('x,2,3')->{code} . rows('trio'), '0(1,99,3) (4,5,6)', 'untouched cells leave another role\'s fixes alone');

$sheet = sheet_of('own', 'a integer, b integer, c integer', "a,b,c\nx,2,y\nz,5,6\n");
trio('w,99,y');
is(trio('1,99,y')->{out} =~ s/\n.*//sr, '1 fixed, 0 written off', 'a fix that failed can be replaced from the same sheet');
is(fix($sheet =~ s/,x,2,y,/,1,2,3,/r =~ s/,z,/,4,/r)->{code} . rows('own'), '3(4,5,6)',
	'under one role, a cell may be stale or changed back, so its line alone is left out');
$sheet = run_winnow('', qw(rejects own))->{out};
fix($sheet =~ s/,1,99,y,/,1,98,y,/r, qw(-U colleague));
is(fix($sheet =~ s/,1,99,y,/,8,99,3,/r)->{code} . rows('own'), '0(4,5,6) (8,98,3)', 'a new sheet changes the fixes that it has, and undoes none');

$sheet = sheet_of('broken', 'a integer, b integer, c integer', "a,b,c\n1,2\n");
fix($sheet =~ s/,,,,"1,2"/,1,2,x,"1,2"/r, qw(-U colleague));
fix($sheet =~ s/,,,,"1,2"/,,,3,"1,2"/r);
is(rows('broken'), '(1,2,3)', 'nor does the sheet of a malformed record');

# A database that holds any bytes.
sql("CREATE DATABASE bytes TEMPLATE template0 ENCODING 'SQL_ASCII' LOCALE 'C'");
local $ENV{PGDATABASE} = 'bytes';
sql('CREATE TABLE cafe (id integer, name text)');
my @load = qw(load cafe --encoding LATIN1);
like(run_winnow("id,name\n\xe9,caf\xe9\n", @load)->{out}, qr/1 rejected.*id: "\?" is not/s, 'text that is not UTF-8 is shown');
like(decode_json(run_winnow("id,name\n\xe8,b\n\xe8\n", @load, '--json')->{out})->{reasons}[0]{example}, qr/"\?"/, 'in JSON too');
run_winnow("id,n\xe9\n", @load);
like(decode_json(run_winnow('', qw(status --json))->{out})->{batches}[0]{message}, qr/"n\?"/, 'by status');
is(decode_json(run_winnow('', qw(rejects --json))->{out})->[0]{original}{name}, 'caf?', 'and by rejects');
is(run_winnow('', @$_)->{code}, 0, "@$_ works") for ['status'], [qw(report 1)];
fix(run_winnow('', 'rejects')->{out} =~ s/,\?,caf/,1,caf/r);
is(sql("SELECT id, encode(name::bytea, 'hex') FROM cafe"), '1|636166e9', 'a sheet leaves such bytes as they are');
like(run_winnow('', qw(export cafe))->{out}, qr/caf\xe9/, 'and so does an export');
is(sql(q{SELECT record ->> 'a' FROM winnow.read_file('[{"a": "\225\134"}]', '{"encoding": "SJIS"}')}), "\xe8\xa1\xa8", 'SJIS is kept as UTF-8');

my $mailbox = PostgreSQL::Test::Utils::tempdir . '/mail';
sql(<<"END");
SELECT winnow.set_mail_command(ARRAY['sh', '-c', 'cat >> $mailbox']), winnow.add_contact('ops', 'ops\@example.com');
SELECT winnow.add_interface(name, 'ops'), winnow.add_event(name, 1, 'cast', 'call', format('SELECT %L::text::integer', word))
FROM (VALUES ('first', E'caf\\xe9'), ('second', 'tea')) AS words (name, word);
SELECT winnow.try_run('first'), winnow.try_run('second');
END
ok($node->poll_query_until('bytes', "SELECT count(*) = 2 FROM winnow.notifications WHERE state = 'sent'"), 'mail with such bytes holds up no other');
like(decode_qp(slurp_file($mailbox)), qr/"caf\xe9".*"tea"/s, 'and both arrive');

done_testing();
