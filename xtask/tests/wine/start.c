// Stands in for the entry points of Microsoft's C runtime.
#ifdef DLL
int _DllMainCRTStartup(void) { return 1; }
#else
#include <stdlib.h>

int main(void);

void mainCRTStartup(void) { exit(main()); }
#endif
