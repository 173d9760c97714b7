# The workbook of rejects: what it shows, and its way back through LibreOffice.
use strict;
use warnings;
use PostgreSQL::Test::Utils;
use Test::More;
use Winnow qw(start_server run_winnow);
use Workbook qw(read_book sheet_names rows_of cell_colour type_into write_book save_with_calc);

my $node = start_server('workbook');
my $folder = PostgreSQL::Test::Utils::tempdir;
chdir $folder or die "cannot enter $folder: $!";
local @ENV{qw(PGHOST PGPORT PGDATABASE)} = ($node->host, $node->port, 'postgres');

sub sql { return $node->safe_psql('postgres', $_[0]); }
sub rows { return sql("SELECT string_agg(r::text, ' ' ORDER BY r) FROM $_[0] AS r"); }
sub winnow { my @arguments = @_; return run_winnow('', @arguments); }

sub book_of
{
	my ($scope) = @_;
	winnow('rejects', $scope, '-o', "$scope.xlsx");
	return read_book("$scope.xlsx");
}

sql(<<'END');
CREATE EXTENSION pg_winnow;
CREATE TYPE kind AS ENUM ('ale', 'lager');
CREATE TABLE brewer (id integer PRIMARY KEY, country text);
CREATE TABLE beer (id integer PRIMARY KEY, brewer integer REFERENCES brewer, name text NOT NULL, kind kind,
                   size text CHECK (size IN ('S', 'L''s')), cap text, abv numeric(4, 3));
SELECT winnow.add_target('brewer', 'brewer', area => 'bar'), winnow.add_target('beer', 'beer', area => 'bar');
SELECT winnow.add_source('brewer', 'file', columns => '{id,country}'),
       winnow.add_source('beer', 'file', columns => '{id,brewer,name,kind,size,cap,Alcohol}', options => '{"group_mark": "."}');
SELECT winnow.add_value_map('country', '{"Eire": "IE"}'), winnow.map('brewer.file', 'country', value_map => 'country'),
       winnow.map('beer.file', 'abv', '"Alcohol"'), winnow.add_check('beer', 'cap', 'enum', '["cork", "crown"]');
CREATE TABLE note (id integer, body text);
CREATE TABLE saved (id integer, price text, day date);
END
run_winnow("id,country\n1,Eire\n2,Hellas\n3,Hellas\n", qw(load brewer));
run_winnow(<<'END', qw(load beer));
id;brewer;name;kind;size;cap;Alcohol
1;2;Mythos;lager;S;cork;5
2;1;=1+1;Ale;XL;tin;4,5
3;1;;ale;S;cork;strong
4;1
test;1;00420;ale;S;cork;1
END

my $book = book_of('bar');
is_deeply([ grep { !/^_/ } sheet_names($book) ], [ 'brewer.file', 'beer.file', 'Values to map' ], 'each source has a sheet, parents first');
my @beers = rows_of($book, 'beer.file');
is(join(' ', map { $_->{_row_number} } @beers), '2 3 4 5 1', 'a row that only waits for its parent comes last');
is(join(' ', map { cell_colour($book, 'beer.file', 3, $_) ? 'red' : '-' } qw(id name kind Alcohol)), '- red - red',
	'the failed cells are coloured, an empty one and a mapped one too');
like($beers[1]{'_why Alcohol'}, qr/"strong" is not a number/, 'and each has its reason beside it');
like("$beers[2]{_reasons} / $beers[2]{_raw}", qr{^line 5: 2 fields, but the header has 7.* / 4;1$}, 'a malformed record has its text');
is("$beers[0]{name} $beers[3]{name}", '=1+1 00420', 'a formula and a code are plain text');
unlike(join('', @$book{ grep { /worksheets/ } keys %$book }), qr/<[fv]>/, 'as is every cell');
is(join(' ', $book->{'xl/worksheets/sheet2.xml'} =~ /<t>([^<]*)/g), "ale lager S L's cork crown", 'an enum, a constraint and a check give lists');
is(() = $book->{'xl/worksheets/sheet3.xml'} =~ /<dataValidation type="list"/g, 3, 'which their columns offer');
is_deeply([ map { "$_->{_value} $_->{_rejects}" } rows_of($book, 'Values to map') ], ['Hellas 2'], 'a value that a map lacks is listed once');

type_into($book, 'beer.file', @$_)
  for [ 2, kind => 'ale' ], [ 2, size => "L's" ], [ 2, cap => 'cork' ], [ 3, name => '007' ], [ 3, Alcohol => \1.125 ],
  [ 4, id => \4 ], [ 4, brewer => '1' ], [ 4, name => 'Bock' ], [ 5, _write_off => 'a test' ];
type_into($book, 'Values to map', 2, _maps_to => 'GR');
write_book($book, 'edited.xlsx');

my @notes = (
	'1.10', '00420', '=cmd|calc', "'quoted", ' padded ', "two\nlines", "CR\r\nLF", "tab\there", "bell\a", '_x0041_', 'a_x1_b', '<r><t>a</t></r>',
	'a & b', '4111111111111111', '03/04/2031', 'TRUE', '#N/A', '="007"', "\xc5\x81\xc3\xb3d\xc5\xba \xf0\x9f\x8d\xba", 'long ' x 8000, 'Total');
my $n = 0;
run_winnow(join('', "id,body\n", map { 'x' . $n++ . ',"' . s/"/""/gr . "\"\n" } @notes), qw(load note));
my $delivered = sql("SELECT md5(string_agg(original ->> 'body', '|' ORDER BY row_number)) FROM winnow.rejects WHERE target = 'note'");
$book = book_of('note');
is(winnow(qw(fix note.xlsx))->{out}, "0 fixed, 0 written off\n", 'an untouched workbook changes nothing');
write_book({ %$book, 'xl/workbook.xml' => $book->{'xl/workbook.xml'} =~ s/"_lists"/"Sheet2"/r =~ s/ state="hidden"//r }, 'blank.xlsx');
is(winnow(qw(fix blank.xlsx))->{code}, 0, 'a blank sheet is passed over');
type_into($book, 'note.file', $_ + 2, id => $_) for 0 .. $#notes;
write_book($book, 'note.xlsx');

run_winnow("id,price,day\nx,1.10,2031-01-02\n", qw(load saved));
append_to_file('saved.csv', winnow(qw(rejects saved))->{out} =~ s/,x,/,1,/r =~ s/^\xef\xbb\xbf//r);

append_to_file('orders.csv', "Order No,Day,Price,Note\n1,2031-01-14,1.5,a\n2,2031-01-02,=1/0,b\n3,2031-03-04,=1/0,c\n");

save_with_calc(qw(edited.xlsx note.xlsx saved.csv orders.csv));

my $fix = winnow(qw(fix edited.xlsx));
like($fix->{out}, qr/^3 fixed, 1 written off, 1 mapped\n/, 'fixes, write-offs and map entries come back from LibreOffice');
is($fix->{code} . $fix->{err}, '0', 'with nothing to remark on');
is(rows('brewer'), '(1,IE) (2,GR) (3,GR)', 'the new entry loads its rows');
is(rows('beer'), "(1,2,Mythos,lager,S,cork,5.000) (2,1,=1+1,ale,L's,cork,4.500) (3,1,007,ale,S,cork,1.125) (4,1,Bock,,,,)",
	'and their child; a cell that holds a number keeps its value');
is(winnow(qw(fix edited.xlsx))->{out}, "0 fixed, 0 written off\n", 'the same workbook a second time changes nothing');

winnow(qw(fix note.xlsx));
is(sql("SELECT string_agg(DISTINCT column_name, ' ') FROM winnow.corrections WHERE target = 'note'"), 'id', 'no untouched text is taken for a fix');
is(sql("SELECT md5(string_agg(body, '|' ORDER BY id)) FROM note"), $delivered, 'and each loads as it was delivered');
winnow(qw(fix saved.xlsx));
is(rows('saved'), '(1,1.10,2031-01-02)', 'a CSV sheet may be saved as a workbook, and what that respells stays');

# From a workbook to a table, with cells that hold errors.
like(winnow(qw(load --create orders orders.xlsx))->{out}, qr/price +numeric.*1 loaded, 2 rejected.*--nulls '#DIV\/0!'/s, 'a workbook makes a table');
$book = book_of('orders');
is(join(' ', @{ (rows_of($book, 'orders.file'))[0] }{qw(Day Price Note)}), '2031-01-02 #DIV/0! b', 'a row with an error cell shows all its values');
ok(cell_colour($book, 'orders.file', 2, 'Price'), 'and that cell is coloured');
type_into($book, 'orders.file', 2, Price => 'dear');
like(winnow('fix', write_book($book, 'orders.xlsx'))->{out}, qr/^1 fixed/, 'such a row that is left alone is not fixed');
type_into($book, 'orders.file', 2, Price => '7');
winnow('fix', write_book($book, 'orders.xlsx'));
is(rows('orders'), '(1,2031-01-14,1.5,a) (2,2031-01-02,7,b)', 'one that is corrected keeps its other values');

# What is typed is meant.
run_winnow("id,price,day\ny,1.10,\n", qw(load saved));
$book = book_of('saved');
type_into($book, 'saved.file', 2, @$_) for [ id => '2' ], [ price => '1.1' ];
winnow('fix', write_book($book, 'saved.xlsx'));
is(sql('SELECT price FROM saved WHERE id = 2'), '1.1', 'in a workbook of text, a respelling is a fix');
is(winnow(qw(rejects saved -o none.xlsx))->{out} . winnow(qw(fix none.xlsx))->{out}, "0 rejects written to none.xlsx\n0 fixed, 0 written off\n",
	'a workbook may have no rejects');
like(winnow(qw(rejects -o absent/r.xlsx))->{err}, qr/could not write "absent\/r.xlsx"/, 'a path that cannot be written is an error');

# Map entries.
run_winnow("id,country\n4,Suomi\n5,Norge\n", qw(load brewer));
$book = book_of('brewer');
type_into($book, 'Values to map', @$_) for [ 2, _maps_to => 'XX' ], [ 3, _maps_to => 'FI' ];
sql(q{SELECT winnow.alter_value_map('country', '{"Norge": "NO"}')});
$fix = winnow('fix', write_book($book, 'brewer.xlsx'));
like("$fix->{code} $fix->{err}", qr/^3 .*row 2 of sheet "Values to map" is left out: .* has "NO" for "Norge" by now/, 'an entry is never overwritten');
is(sql('SELECT string_agg(country, \' \' ORDER BY id) FROM brewer WHERE id > 3'), 'FI NO', 'and the others are added');

# A child's row.
sql(<<'END');
CREATE TABLE cart (id integer PRIMARY KEY);
CREATE TABLE cart_line (id integer, qty integer);
SELECT winnow.add_target('cart', 'cart', area => 'carts'), winnow.add_source('cart', 'j', columns => '{id,lines}'),
       winnow.add_target('cart_line', 'cart_line', area => 'carts'),
       winnow.add_source('cart_line', 'j', from_source => 'cart.j', columns => '{id,qty}', options => '{"records": "lines"}'),
       winnow.add_batch('cart', 'carts.json', '[{"id": 7, "lines": [{"qty": 1}, {"qty": 2}]}, {"id": 8, "lines": [{"qty": "x"}]}]');
END
like(winnow(qw(run carts))->{out}, qr/"x" is not a number \(row 2 of cart\.j\)/, 'the summary gives the row of a child\'s parent');
like(winnow(qw(rejects cart_line))->{out}, qr/,carts\.json,from row 2 of cart\.j,.*,8,x,,\n/, 'and the sheet its file too, with the child\'s values');
like(sql(q{SELECT winnow.report(max(run_id)) FROM winnow.runs WHERE scope = 'carts'}), qr/carts\.json, row 2: /, 'as does the page');

# A row that a rule added.
sql(<<'END');
CREATE TABLE line (id integer, sku text, qty integer, PRIMARY KEY (id, sku));
SELECT winnow.add_target('line', 'line'), winnow.add_source('line', 'j', columns => '{id,lines,sku,amount}');
CREATE VIEW sr_line_j_010_explode_ins_sel AS
SELECT id, l ->> 'sku' AS sku, l ->> 'qty' AS amount FROM st_line_j, jsonb_array_elements(lines::jsonb) AS l;
SELECT winnow.add_rule('line.j', 20, 'parents', type => 'delete', filter => 'sku IS NULL'), winnow.map('line.j', 'qty', 'amount');
SELECT count(*) FROM winnow.discover();
END
run_winnow('[{"id": 1, "lines": [{"sku": "a", "qty": "x"}, {"sku": "b", "qty": "y"}]}]', qw(load line));
my $csv = winnow(qw(rejects line))->{out};
like($csv, qr/added by a rule from row 1,.*,1,,a,x,x,,\n/, 'CSV shows the values of a row that a rule added, and its record');
run_winnow($csv =~ s/,a,x,x,/,a,x,5,/r, qw(fix -));
$book = book_of('line');
is(join(' ', @{ (rows_of($book, 'line.j'))[0] }{qw(id sku qty)}), '1 b y', 'so does a workbook');
type_into($book, 'line.j', 2, qty => 'still bad');
winnow('fix', write_book($book, 'line.xlsx'));
type_into($book, 'line.j', 2, qty => '6');
winnow('fix', write_book($book, 'line.xlsx'));
is(rows('line'), '(1,a,5) (1,b,6)', 'and both correct it, a second time too');

chdir '/' or die "cannot leave $folder: $!";
done_testing();
