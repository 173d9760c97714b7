# Writes rows from COPY's text on the standard input, the first being the header, as an .xlsx file in
# the form that Excel saves. The argument has a letter for each column: text, number or date.
use strict;
use warnings;
use IO::Compress::Zip;
use Time::Local qw(timegm);

my ($kinds, $path) = @ARGV;
my @kinds = split //, $kinds;
my $main = 'http://schemas.openxmlformats.org/spreadsheetml/2006/main';
my $office = 'http://schemas.openxmlformats.org/officeDocument/2006/relationships';
my $package = 'http://schemas.openxmlformats.org/package/2006';
my $declaration = qq{<?xml version="1.0" encoding="UTF-8" standalone="yes"?>\r\n};
my (%numbers, @strings, %days);

sub cell
{
	my ($place, $kind, $value) = @_;
	return '' if $value eq '\N';
	return sprintf '<c r="%s"><v>%.17g</v></c>', $place, $value if $kind eq 'n';
	if ($kind eq 'd')
	{
		my ($year, $month, $day) = split /-/, $value;
		$days{$value} //= timegm(0, 0, 0, $day, $month - 1, $year) / 86_400 + 25_569;
		return qq{<c r="$place" s="1"><v>$days{$value}</v></c>};
	}
	$numbers{$value} //= push(@strings, $value) - 1;
	return qq{<c r="$place" t="s"><v>$numbers{$value}</v></c>};
}

sub relationships
{
	my @targets = @_;
	return qq{<Relationships xmlns="$package/relationships">}
	  . join('', map { qq{<Relationship Id="$_->[0]" Type="$office/$_->[0]" Target="$_->[1]"/>} } @targets)
	  . '</Relationships>';
}

my $zip = IO::Compress::Zip->new($path, Name => 'xl/worksheets/sheet1.xml', Level => 3) or die "cannot write $path\n";
$zip->print(qq{$declaration<worksheet xmlns="$main"><sheetData>});
while (my $line = readline STDIN)
{
	chomp $line;
	my @values = split /\t/, $line, -1;
	$zip->print(qq{<row r="$." spans="1:${\ scalar @kinds}">}
		  . join('', map { cell(chr(ord('A') + $_) . $., $. == 1 ? 't' : $kinds[$_], $values[$_]) } 0 .. $#kinds)
		  . '</row>');
}
$zip->print('</sheetData></worksheet>');

my %parts = (
	'[Content_Types].xml' => qq{<Types xmlns="$package/content-types"><Default Extension="xml" ContentType="application/xml"/></Types>},
	'_rels/.rels' => relationships([ officeDocument => 'xl/workbook.xml' ]),
	'xl/workbook.xml' => qq{<workbook xmlns="$main" xmlns:r="$office"><sheets><sheet name="Rows" sheetId="1" r:id="worksheet"/></sheets></workbook>},
	'xl/_rels/workbook.xml.rels' =>
	  relationships([ worksheet => 'worksheets/sheet1.xml' ], [ sharedStrings => 'sharedStrings.xml' ], [ styles => 'styles.xml' ]),
	'xl/styles.xml' => qq{<styleSheet xmlns="$main"><cellXfs><xf numFmtId="0"/><xf numFmtId="14"/></cellXfs></styleSheet>},
	'xl/sharedStrings.xml' => qq{<sst xmlns="$main">} . join('', map { '<si><t>' . s/&/&amp;/gr =~ s/</&lt;/gr . '</t></si>' } @strings) . '</sst>');
for my $name (sort keys %parts)
{
	$zip->newStream(Name => $name);
	$zip->print($declaration . $parts{$name});
}
$zip->close or die "cannot write $path\n";
