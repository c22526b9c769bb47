mod instructions;
mod modules;
mod samples;
