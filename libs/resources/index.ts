export { RESOURCE_DTO_CLASSES } from './resources.dto.ts';
export { ResourcesModule } from './resources.module.ts';
