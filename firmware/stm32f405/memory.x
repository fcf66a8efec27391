/* The chip has more of both, but the image is held to 64 KB of flash and 16 KB of RAM: it does not link otherwise. */
MEMORY
{
  /* Sectors 0 to 3. Sectors 4 and 5 hold the provision (storage.rs). */
  FLASH : ORIGIN = 0x08000000, LENGTH = 64K
  /* Lowest in RAM, so that an overflow is a fault and overwrites nothing. The controller itself lives here. */
  STACK : ORIGIN = 0x20000000, LENGTH = 14K + 640
  /* No section lies here, so neither the start-up code nor QEMU's loader clears it at a reset. */
  RETAINED : ORIGIN = ORIGIN(STACK) + LENGTH(STACK), LENGTH = 8
  RAM : ORIGIN = ORIGIN(RETAINED) + LENGTH(RETAINED), LENGTH = 16K - LENGTH(STACK) - LENGTH(RETAINED)
}

_stack_end = ORIGIN(STACK);
_stack_start = ORIGIN(STACK) + LENGTH(STACK);
PREVIOUS_BOOT_ID = ORIGIN(RETAINED);
/* 2K that stand in for sectors 4 and 5 under QEMU, whose flash cannot be written. The chip never touches them. */
EMULATED_SLOTS = ORIGIN(RAM) + LENGTH(RAM);
