/* Go starts its runtime from the one constructor of go.o. This moves it out of the loader's list,
 * to where runtime.c calls it on request. */
SECTIONS {
	.go_start : {
		HIDDEN(mt_go_constructor = .);
		KEEP(*go.o(.init_array))
	}
} INSERT BEFORE .init_array;

ASSERT(SIZEOF(.go_start) == 8, "this Go does not start from one constructor in go.o, so its runtime would start in every rank")
