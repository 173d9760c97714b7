DROP FUNCTION winnow.control_totals, winnow._control_totals, winnow._page_totals;
