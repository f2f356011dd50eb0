// Reads and writes the documents of sagas as code, for the CLI and the console. It loads the YAML parser.

export { locatePointer, parseResourceDocuments, type ResourceDocument, resolveVariables } from './documents.ts';
export { type Environment, replaceMasks } from './variables.ts';
export { formatYaml, parseYamlDocuments } from './yaml.ts';
