# Reading and editing the workbook that "winnow rejects" writes, and saving it with LibreOffice.
package Workbook;

use strict;
use warnings;
use Exporter 'import';
use File::Basename;
use File::Copy;
use File::Temp;
use IO::Compress::Zip;
use IO::Uncompress::Unzip;
use IPC::Run;

our @EXPORT_OK = qw(read_book sheet_names rows_of cell_colour type_into write_book save_with_calc);

# A workbook's parts, by their names.
sub read_book
{
	my ($path) = @_;
	my $zip = IO::Uncompress::Unzip->new($path) or die "cannot read $path";
	my %parts;

	do { local $/ = undef; $parts{ $zip->getHeaderInfo->{Name} } = <$zip>; } while ($zip->nextStream > 0);
	return \%parts;
}

sub write_book
{
	my ($book, $path) = @_;
	my $zip;

	for my $name (sort keys %$book)
	{
		$zip ? $zip->newStream(Name => $name) : ($zip = IO::Compress::Zip->new($path, Name => $name));
		$zip->print($book->{$name});
	}
	$zip->close or die "cannot write $path";
	return $path;
}

sub sheet_names
{
	my ($book) = @_;
	return $book->{'xl/workbook.xml'} =~ /<sheet name="([^"]*)"/g;
}

# A reference to a sheet's XML.
sub _xml
{
	my ($book, $sheet) = @_;
	my @names = sheet_names($book);
	my ($place) = grep { $names[ $_ - 1 ] eq $sheet } 1 .. @names;

	return \$book->{ 'xl/worksheets/sheet' . ($place // die "no sheet $sheet") . '.xml' };
}

# The texts of a row, by their columns' letters. The header is row 1.
sub _texts
{
	my ($xml, $row) = @_;
	my %texts = $$xml =~ m{<c r="([A-Z]+)$row"[^>]*><is><t[^>]*>([^<]*)}g;
	my %signs = (lt => '<', gt => '>', amp => '&', quot => '"');

	s/&(\w+);/$signs{$1}/g for values %texts;
	return %texts;
}

sub _letter
{
	my ($xml, $heading) = @_;
	return { reverse _texts($xml, 1) }->{$heading} // die "no column $heading";
}

# The rows below the header, each with its texts by heading.
sub rows_of
{
	my ($book, $sheet) = @_;
	my $xml = _xml($book, $sheet);
	my %headings = _texts($xml, 1);
	my @rows;

	for my $row (grep { $_ > 1 } $$xml =~ /<row r="(\d+)"/g)
	{
		my %texts = _texts($xml, $row);
		push @rows, { map { $headings{$_} => $texts{$_} } keys %texts };
	}
	return @rows;
}

# A cell's background, or an empty string.
sub cell_colour
{
	my ($book, $sheet, $row, $heading) = @_;
	my $xml = _xml($book, $sheet);
	my $letter = _letter($xml, $heading);
	my ($style) = $$xml =~ /<c r="$letter$row" s="(\d+)"/;
	my @fills = $book->{'xl/styles.xml'} =~ m{<fill>(.*?)</fill>}g;
	my @formats = ($book->{'xl/styles.xml'} =~ s/.*<cellXfs//sr) =~ /<xf [^>]*fillId="(\d+)"/g;

	return $fills[ $formats[ $style // 0 ] ] =~ /fgColor rgb="FF(\w+)"/ ? $1 : '';
}

# Puts a text into a cell or, given a reference to one, a number.
sub type_into
{
	my ($book, $sheet, $row, $heading, $text) = @_;
	my $xml = _xml($book, $sheet);
	my $letter = _letter($xml, $heading);
	my ($content) = $$xml =~ m{<row r="$row"[^>]*>(.*?)</row>}s;
	my %cells = reverse $content =~ m{(<c r="([A-Z]+)\d+"[^>]*?(?:/>|>.*?</c>))}gs;

	$cells{$letter} = qq{<c r="$letter$row"}
	  . (ref $text ? "><v>$$text</v></c>" : ' t="inlineStr"><is><t xml:space="preserve">' . ($text =~ s/([<&])/'&#' . ord($1) . ';'/ger) . '</t></is></c>');
	$content = join '', map { $cells{$_} } sort { length $a <=> length $b || $a cmp $b } keys %cells;
	$$xml =~ s{(<row r="$row"[^>]*>).*?</row>}{$1$content</row>}s;
	return;
}

# Opens some files in LibreOffice Calc, and saves each as a workbook with the same stem.
sub save_with_calc
{
	my @paths = @_;
	my $home = File::Temp->newdir;

	local $ENV{HOME} = "$home";
	delete local $ENV{LD_PRELOAD};
	IPC::Run::run([ qw(soffice --headless --convert-to xlsx --outdir), "$home/saved", @paths ], '&>', \my $said);
	for my $path (map { s/\.\w+$/.xlsx/r } @paths)
	{
		copy("$home/saved/" . basename($path), $path) or die "LibreOffice did not save $path: $said";
	}
	return;
}

1;
