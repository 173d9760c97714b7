/* The progress bar. */
#include <sys/ioctl.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/progress.h"

#define BAR "########################"
#define BAR_WIDTH ((int) sizeof(BAR) - 1)
#define USUAL_WIDTH 80

static bool is_drawn;

/* Is anyone watching? */
bool
progress_is_shown(void)
{
	return common.quiet == NULL && isatty(STDERR_FILENO);
}

/* Draws the bar over the last one. A line that wrapped could not be drawn over. */
void
progress_show(const char *label, double done, double total, const char *unit)
{
	struct winsize terminal = {0};
	double share = done < total ? done / total : 1;
	char *shown;
	char *line;

	if (!progress_is_shown())
		return;
	shown = printable(label);
	line = total > 0 ? format("[%-*.*s] %3.0f%%  %.0f %s  %s", BAR_WIDTH, (int) (share * BAR_WIDTH),
	                          BAR, 100 * share, done, unit, shown)
	                 : format("%.0f %s  %s", done, unit, shown);
	ioctl(STDERR_FILENO, TIOCGWINSZ, &terminal);
	fprintf(stderr, "\r%.*s\033[K", (terminal.ws_col > 0 ? terminal.ws_col : USUAL_WIDTH) - 1,
	        line);
	is_drawn = true;
	free(line);
	free(shown);
}

/* Wipes the bar. */
void
progress_clear(void)
{
	if (is_drawn)
		fputs("\r\033[K", stderr);
	is_drawn = false;
}
