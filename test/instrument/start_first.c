/*
 * Starts AddressSanitizer before any other library. Otherwise it starts within the first malloc,
 * which p11-kit makes while it holds the locale's lock, and the two deadlock.
 */
extern void __asan_init(void);

/* Runs as the library loads, and first by the linker's "-z initfirst". */
__attribute__((constructor)) static void
start_sanitizer(void)
{
	__asan_init();
}
