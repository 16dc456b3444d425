"""Reading text: words, stems, sentences, questions, identifiers and dates. It does no I/O."""
