/// <reference types="vite/client" />

/** Made from examples/ by tools/site/examples.ts. */
declare module "virtual:examples" {
  export const lessons: { name: string; title: string; html: string }[];
  export const kernels: { name: string; title: string }[];
}
