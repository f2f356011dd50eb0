import { join } from 'node:path';

const preloadPath = JSON.stringify(join(import.meta.dirname, 'test/support/preload.cjs'));
process.env.NODE_OPTIONS = `${process.env.NODE_OPTIONS ?? ''} --require ${preloadPath}`;

const sharedOptions = {
  testEnvironment: 'node',
  testEnvironmentOptions: { customExportConditions: ['source', 'node'] },
  extensionsToTreatAsEsm: ['.ts'],
  modulePathIgnorePatterns: ['<rootDir>/dist'],
  // These dependencies of the MCP client also export a `source` condition, which would select their TypeScript files.
  moduleNameMapper: {
    '^(eventsource(?:-parser)?)$': '<rootDir>/node_modules/$1/dist/index.js',
    '^eventsource-parser/stream$': '<rootDir>/node_modules/eventsource-parser/dist/stream.js',
  },
  transform: {
    '\\.ts$': [
      '@swc/jest',
      {
        jsc: {
          target: 'esnext',
          parser: { syntax: 'typescript', decorators: true },
          transform: { legacyDecorator: true, decoratorMetadata: true, useDefineForClassFields: false },
        },
      },
    ],
  },
};

export default {
  testTimeout: 120_000,
  testSequencer: './test/support/longest-first.js',
  projects: [
    // Needs nothing but Node.
    {
      ...sharedOptions,
      displayName: 'default',
      testMatch: ['**/*.spec.ts'],
      testPathIgnorePatterns: ['\\.servers\\.spec\\.ts$'],
    },
    // Starts real PostgreSQL and Redis servers, and runs the end-to-end suites on them too. The slowest suites are here.
    {
      ...sharedOptions,
      displayName: 'servers',
      testMatch: ['**/*.servers.spec.ts', '**/test/e2e/**/*.spec.ts'],
      globals: { ON_REAL_SERVERS: true },
    },
  ],
};
