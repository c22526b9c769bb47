mod instructions;
mod samples;
