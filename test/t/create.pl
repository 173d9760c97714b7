# Starting from a file: winnow load --create, winnow profile, and the flags that messages lead to.
use strict;
use warnings;
use IO::Compress::Zip;
use JSON::PP qw(decode_json);
use PostgreSQL::Test::Utils;
use Test::More;
use Winnow qw(start_server run_winnow);

my $node = start_server('create');
local @ENV{qw(PGHOST PGPORT PGDATABASE PGUSER)} = ($node->host, $node->port, 'postgres', 'clerk');

sub sql { return $node->safe_psql('postgres', $_[0]); }
sub rows { return sql("SELECT string_agg(r::text, ' ' ORDER BY r) FROM $_[0] AS r"); }
sub create { my ($table, $file, @flags) = @_; return run_winnow($file, qw(load --create), $table, @flags); }

sub columns
{
	my ($table, $what) = @_;
	return sql("SELECT string_agg($what, ' ' ORDER BY attnum) FROM pg_attribute WHERE attrelid = '$table'::regclass AND attnum > 0");
}
sub types { return columns($_[0], '(SELECT typname FROM pg_type WHERE oid = atttypid)'); }

{
	delete local $ENV{PGUSER};
	sql('CREATE EXTENSION pg_winnow; CREATE ROLE clerk LOGIN; GRANT CREATE ON SCHEMA public TO clerk; GRANT USAGE ON SCHEMA winnow TO clerk');
}

my $file = <<'END';
ID,Zip,Price,Born,Seen,Paid,Land,Lot,Doc,Note
1,00420,2,2031-01-02,2031-01-02 10:00,yes,NO,12E3,[1],
2,12345,2.50,2031-01-03,2031-01-03 00:00,no,NO,5,{},
END
like(create('sale', $file, '--dry-run')->{out}, qr/^CREATE TABLE sale \(\n    id    bigint,\n.*\);\n.*2 would load/s, 'a dry run shows the table');
is(sql("SELECT to_regclass('sale'), count(*) FROM winnow.targets"), '|0', 'and keeps nothing');
is(create('sale', $file)->{code}, 0, '--create loads the file');
is(types('sale'), 'int8 text numeric date timestamp bool text text jsonb text', 'into types with room, where codes stay text');
is(sql("SELECT count(*) FROM pg_constraint WHERE conrelid = 'sale'::regclass"), 0, 'and with no constraint');
like(create('sale', $file)->{err}, qr/exists already.*Leave out --create/s, 'a table is never made twice');
like(run_winnow($file =~ s/2\.50/dear/r =~ s/^1,/3000000000,/mr, qw(load sale))->{out}, qr/1 loaded, 1 rejected.*"dear" is not/s,
	'the next file is held to those types');

create('names', "Order,Gr\xc3\xb6\xc3\x9fe (cm),Tax %,Tax,2020,a b,a_b,xmin,\"x\"\"; DROP TABLE sale\"\n1,2,3,4,5,6,7,8,9\n");
is(columns('names', 'attname'), 'order_ grosse_cm tax_percent tax _2020 a_b_2 a_b xmin_ x_drop_table_sale', 'names are made plain and distinct');
is(rows('names'), '(1,2,3,4,5,6,7,8,9)', 'and each column gets its own field');
create('Big Sale', "1,a\n2,b\n", '--no-header');
is(columns('"Big Sale"', 'attname') . rows('"Big Sale"'), 'column_1 column_2(1,a) (2,b)', 'a file may have no header, and a table any name');

my $zip = IO::Compress::Zip->new(\my $zipped, Name => 'a.csv');
$zip->print("n\n1\n");
$zip->newStream(Name => 'b.csv');
$zip->print("n\n2.5\n");
$zip->close;
create('zipped', $zipped);
is(types('zipped') . rows('zipped'), 'numeric(1) (2.5)', 'the table fits every file of a zip');

my $late = create('late', join '', "n\n", map({ "$_\n" } 1 .. 30000), "x\n");
is(types('late') . ' ' . sql('SELECT count(*) FROM late'), 'text 30001', 'the last row counts as much as the first');
like($late->{err}, qr/n is text, not bigint: 1 of its values does not fit, like "x" in row 30001/, 'and is named');

create('days', "day\n25/03/2031\n03/04/2031\n");
run_winnow("day\n05/06/2031\n", qw(load days));
is(rows('days'), '(2031-03-25) (2031-04-03) (2031-06-05)', 'dates that show their order set it, for later files too');

for my $doubt (
	[ "03/04/2031\n", '--date-order dmy', '(2031-04-03)' ],
	[ "15\n25.000\n", "--decimal-mark ',' --group-mark .", '(15) (25000)' ],
	[ "7,25\n", "--decimal-mark ',' --group-mark .", '(7.25)' ],
	[ "1,234.5\n", "--group-mark ','", '(1234.5)' ],
	[ "\$5\n", "--currency '\$'", '(5)' ],
	[ "4\nn/a\n", '--nulls n/a', '(4) ()' ])
{
	my ($values, $flags, $loaded) = @$doubt;
	my $doubtful = "v;k\n" . $values =~ s/\n/;a\n/gr;

	like(create('doubt', $doubtful)->{err} . types('doubt'), qr/v is text, not .* use \Q$flags\E.*text text$/s, "a column in doubt is text, and names $flags");
	sql('DROP TABLE doubt');
	create('doubt', $doubtful, map { tr/'//dr } split ' ', $flags);
	is(rows('(SELECT v FROM doubt)'), $loaded, 'which reads it once the table has been dropped');
	sql("SELECT winnow.drop_target('doubt'); DROP TABLE doubt");
}

like(create('shape', '{"type": "map", "features": [{"id": 1}, {"id": 2}]}', '-n')->{err}, qr/one row; .* use --records features/,
	'records inside one JSON object are pointed out');
is(create('broken', '')->{code} . sql("SELECT to_regclass('broken')"), '1', 'a file that cannot be read leaves no table');

# Profiles.
my $states = join '', "id,state,qty\n", map { "$_," . ($_ == 7 ? 'opne' : $_ % 4 ? 'open' : 'closed') . ',' . ($_ % 10 ? 5 : 'N/A') . "\n" } 1 .. 40;
my $before = sql('SELECT count(*) FROM pg_class');
my $profile = run_winnow($states, qw(profile -))->{out};
like($profile, qr/^40 rows, 3 columns\n\nid: bigint, 40 distinct, a likely key\n/, 'a profile finds the key');
like($profile, qr/values  open    29  (\xe2\x96\x88){15}\n +closed  10  (\xe2\x96\x88){5}\n/, 'draws the commonest values');
like($profile, qr/likely null words: "N\/A"\n  likely bigint: .* use --nulls N\/A/, 'names null words');
like($profile, qr/'enum', '\["closed", "open"\]'\);\n    -- would reject 1 row: "opne" \(row 7\)/, 'and says what a check would reject');
like(run_winnow("id,day\n1,25.03.2031\n2\n3,4,5\n", qw(profile -))->{err},
	qr/\A[^\n]*date-order dmy\nwinnow: warning: 2 records could not be read, such as [^\n]*line 3: 1 field[^\n]*\n\z/,
	'it warns, once, of the records that it could not read');
my $towns = "zip,town\n80331,Oslo\n7\n01067,K\xf6ln\n";
like(run_winnow($towns, qw(load --create town))->{err}, qr/error: .*line 4: byte 0xf6.*--encoding/, 'no table is made from only the rows that are UTF-8');
like(run_winnow($towns, qw(load --create -n town --encoding WIN1252))->{out}, qr/zip +text/, 'as another may have the code that decides a type');
like(run_winnow($towns, qw(load --create -n town --encoding UTF8))->{out}, qr/1 would load, 2 rejected/, 'unless the encoding is given');
is(sql('SELECT count(*) FROM pg_class'), $before, 'it needs no table and leaves none');
is(decode_json(run_winnow('', qw(profile names --json))->{out})->[1]{common_values}[0]{value}, 2, 'a table has a profile too');
like(run_winnow('', qw(profile absent.csv))->{err}, qr/no file or table "absent.csv"/, 'a name that is neither is an error');

# A flag changes one source.
sql(<<'END');
CREATE TABLE pay (id integer PRIMARY KEY, paid date, amount numeric);
CREATE TABLE us (id, paid, amount) AS VALUES ('1', '03/04/2031', '2.5');
CREATE TABLE de (id, paid, amount) AS VALUES ('2', '05.06.2031', '1'), ('3', NULL, '7,25');
SELECT winnow.add_target('pay', 'pay', mode => 'merge', area => 'books');
SELECT winnow.add_source('pay', 'us', 'us', options => '{"date_order": "mdy"}'), winnow.add_source('pay', 'de', 'de');
END
my $hints = join '', run_winnow('', qw(run books))->{out} =~ /^(  or: .*\n)/mg;
is($hints, "  or: winnow run pay.de --reprocess --date-order dmy (or mdy)\n  or: winnow run pay.de --reprocess --decimal-mark ','\n",
	'a hint names only the source at fault');
is(run_winnow('', qw(run pay --time-zone UTC))->{code}, 2, 'a flag that no one source asks for is refused');
run_winnow('', qw(run books --reprocess --date-order dmy --decimal-mark), ',');
run_winnow('', qw(run pay));
is(rows('pay'), '(1,2031-03-04,2.5) (2,2031-06-05,1) (3,,7.25)', 'and one for a wider scope leaves the other sources as they are');

# Each reading option has its flag.
sql('CREATE TABLE item (id integer, name text, made date)');
for my $case (
	[ "1Ann2031-01-02\n", '--widths', 'id:1,name:3,made:10', '--format', 'fixed', '--no-header' ],
	[ "id~|~name~|~made\n1~|~'Ann'~|~02-JAN-31\n", '--delimiter', '~|~', '--quote', "'", '--formats', 'made=DD-MON-YY', '--first-year', 1950 ],
	[ "id,name,made,more\nunits,,,\n1,Ann,2031-01-02\nthe end\n", qw(--skip-after-header 1 --skip-footer 1 --short-rows pad --extra-columns ignore) ])
{
	my ($content, @flags) = @$case;

	sql('TRUNCATE item');
	is(run_winnow($content, qw(load item), @flags)->{err} =~ s/^winnow: notice.*\n//mgr . rows('item'), '(1,Ann,2031-01-02)', "@flags");
}
sql(q{TRUNCATE item; SELECT winnow.alter_source('item', 'file', options => '{"nulls": ["-"]}')});
$hints = run_winnow("id,name,made\n1,Ann,n/a\n2,Bo\n3,-,\n", qw(load item))->{out};
run_winnow('', split) for $hints =~ /^  or: winnow (.*)/mg;
is(rows('item'), '(1,Ann,) (2,Bo,) (3,,)', 'the commands that reasons lead to load their rows');
is(sql("SELECT options -> 'nulls' FROM winnow.sources WHERE target = 'item'"), '["-", "n/a"]', 'and a null word joins those of the source');
like(run_winnow("id,name,made,more\n1,Ann,,x\n", qw(load item))->{err}, qr/flag of the command: --extra-columns/, 'and so does a cancelled file');

done_testing();
