# Large archives and workbooks in a process that may have 300 MB, archives in a folder, and databases that are not UTF-8.
use strict;
use warnings;
use IO::Compress::Gzip qw(gzip);
use IO::Compress::Zip;
use PostgreSQL::Test::Utils;
use Test::More;
use Winnow 'start_server';

my $node = start_server('packed', 'client_min_messages = error', 'log_statement = none', 'jit = off');
my $folder = PostgreSQL::Test::Utils::tempdir;
my $megabyte = 1024 * 1024;
sub sql { my ($sql, $database) = @_; return $node->safe_psql($database // 'postgres', $sql); }
sub error { my ($sql) = @_; return ($node->psql('postgres', $sql))[2]; }
sub records { my ($name) = @_; return "winnow.read_file(pg_read_binary_file('$folder/$name'))"; }

sub write_zip
{
	my ($name, %files) = @_;
	my $zip;

	for my $path (sort keys %files)
	{
		if ($zip) { $zip->newStream(Name => $path); }
		else { $zip = IO::Compress::Zip->new("$folder/$name", Name => $path, Level => 4); }
		$zip->print($files{$path});
	}
	return $zip->close;
}

sub write_workbook
{
	my ($name, $rows, $strings) = @_;

	return write_zip(
		$name,
		'[Content_Types].xml' => '<Types/>',
		'_rels/.rels' => '<Relationships><Relationship Type="x/officeDocument" Target="book.xml"/></Relationships>',
		'_rels/book.xml.rels' => '<Relationships><Relationship Id="1" Type="x/worksheet" Target="sheet.xml"/>'
		  . '<Relationship Type="x/sharedStrings" Target="strings.xml"/></Relationships>',
		'book.xml' => '<workbook><sheets><sheet name="S" id="1"/></sheets></workbook>',
		'sheet.xml' => qq{<worksheet><sheetData><row><c t="str"><v>v</v></c></row>$rows</sheetData></worksheet>},
		'strings.xml' => "<sst>$strings</sst>");
}

sub string_row { my ($number) = @_; return qq{<row><c t="s"><v>$number</v></c></row>}; }

# AddressSanitizer reserves far more than any cap.
$ENV{ASAN_OPTIONS} or system('prlimit', '--pid', $node->{_pid}, '--data=' . 300 * $megabyte) == 0 or die 'prlimit failed';
sql(<<'SQL');
CREATE EXTENSION pg_winnow;
CREATE TABLE item (id integer);
SELECT winnow.add_target('item', 'item'), winnow.add_source('item', 'drop', on_cancel => 'continue');
SQL

# Pieces of gzip data may follow each other, so this unpacks to 10 GB.
gzip(\('a' x (10 * $megabyte)), \my $piece);
append_to_file("$folder/bomb", $piece x 1000);
like(error("SELECT winnow.add_batch('item', 'bomb', pg_read_binary_file('$folder/bomb'))"), qr/more than 500 times its size/,
	'a file that unpacks to far too much is refused');
like(error('SELECT FROM ' . records('bomb')), qr/more than 500 times its size/, 'by read_file too');

write_workbook('echo', string_row(0) x 100_000, '<si><t>' . 'a' x 100_000 . '</t></si>');
like(error('SELECT count(*) FROM ' . records('echo')), qr/more than 500 times its size/, 'so is a workbook that repeats one string to that end');
write_workbook('long', string_row(0), '<si><t>' . 'a' x (2 * $megabyte) . '</t></si>');
like(error('SELECT FROM ' . records('long')), qr/a cell has more than 1 MB/, 'a cell past the limit is refused');
write_workbook('deep', '<a>' x $megabyte, '');
like(error('SELECT FROM ' . records('deep')), qr/more than 8 MB to parse/, 'and XML that nests without end');

# 40 MB of strings do not stay in memory. Each row refers to one far from the last.
write_workbook('strings', join('', map { string_row($_ * 7919 % 40_000) } 1 .. 3000),
	join('', map { sprintf '<si><t>%d%s</t></si>', $_, ' ' x 1000 } 0 .. 39_999));
is(sql("SELECT count(*) FILTER (WHERE record ->> 'v' = row_number * 7919 % 40000 || repeat(' ', 1000)) FROM " . records('strings')),
	3000, 'shared strings come back from their temporary file');

write_zip('a.zip', 'one.csv' => "id\n1\n", 'two.csv' => "id\n2\n");
gzip(\"id\n3\n", \my $whole);
append_to_file("$folder/b.csv.gz", substr $whole, 0, -4);
append_to_file("$folder/c.csv.gz", $whole);
is(sql("SELECT string_agg(name, ' ' ORDER BY name) FROM winnow.collect('item', '$folder', '*.*', settle => '1 ms')"),
	'b.csv.gz c.csv one.csv two.csv', 'collect unpacks archives, and a damaged one does not hold up the others');
is(sql("CALL winnow.run('item'); SELECT sum(id) FROM item; SELECT message FROM winnow.batches WHERE state = 'cancelled'"),
	"6\nthe file's gzip data cannot be unpacked: it is cut short", 'the run cancels that one');

write_workbook('accents', string_row(0) . string_row(1), "<si><t>caf\xC3\xA9</t></si><si><t>\xE8\xAA\x9E</t></si>");
for my $encoding (qw(LATIN1 SQL_ASCII))
{
	sql("CREATE DATABASE $encoding TEMPLATE template0 ENCODING '$encoding' LOCALE 'C'");
	sql('CREATE EXTENSION pg_winnow', lc $encoding);
}
my $shown = "SELECT coalesce(encode(convert_to(record ->> 'v', getdatabaseencoding()), 'hex'), problem) FROM ";
like(sql($shown . records('accents'), 'latin1'), qr/^636166e9\nline 3: the character U\+8A9E/,
	'a cell is converted for the database, or rejected if that lacks a character');
is(sql($shown . q{winnow.read_file('\x76000a00e900'::bytea, '{"encoding": "UTF-16LE"}')}, 'latin1'),
	'e9', 'and so is UTF-16');
is(sql($shown . q{winnow.read_file('\x760ae9'::bytea, '{"encoding": "LATIN1"}')}, 'sql_ascii'), 'e9', 'SQL_ASCII keeps the bytes');
done_testing();
