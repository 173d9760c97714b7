ALTER TABLE winnow._batch ADD unreadable_under text;
