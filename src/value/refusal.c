/* Saying why a value does not convert. */
#include "postgres.h"

#include "value/converter.h"

const Refusal *
refusal(const char *kind, const char *reason)
{
	Refusal *result = palloc(sizeof(Refusal));

	*result = (Refusal){kind, reason, NULL};
	return result;
}

bool
may_mean_null(Span text)
{
	static const char *const words[] = {
		"null", "\\N", "N/A", "#N/A", "NA", "none", "-", "0000-00-00", "0000-00-00 00:00:00"};

	for (size_t i = 0; i < lengthof(words); i++)
		if (span_is_word(text, words[i]))
			return true;
	return false;
}

/* Makes a refusal whose reason is the quoted value and then its problem. */
const Refusal *
refuse_value(Converter *converter, Datum value, const char *kind, const char *problem)
{
	Span text = reader_text(&converter->from, value);

	if (converter->blank_is_null && strcmp(kind, "type") == 0 && may_mean_null(text))
		problem = psprintf("%.*s; if it means no value, add it to the option nulls",
		                   (int) strcspn(problem, ";"), problem);
	return refusal(kind, psprintf("%s %s", span_quote(text), problem));
}
