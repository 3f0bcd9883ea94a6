//! Reads ELF, PE and Mach-O files into one record.
