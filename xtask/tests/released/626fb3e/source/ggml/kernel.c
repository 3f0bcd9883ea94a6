int kernel;
