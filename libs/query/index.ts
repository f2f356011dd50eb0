export { QueryModule } from './query.module.ts';
export { StepQueryService } from './steps/step-query.service.ts';
export { VirtualTableService } from './virtual/virtual-table.service.ts';
export { NewVirtualTableDto } from './virtual/virtual-tables.dto.ts';
