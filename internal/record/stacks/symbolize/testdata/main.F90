#define SITE(name) call site(name // char(0), __LINE__)
module mesh
  implicit none
  interface
    subroutine site(name, line) bind(c)
      use iso_c_binding
      character(kind=c_char) :: name(*)
      integer(c_int), value :: line
    end subroutine
  end interface
contains
  subroutine refine()
    SITE("mesh::refine")
  end subroutine
end module

subroutine outside()
  use mesh
  SITE("outside")
end subroutine

program ocean
  use mesh
  SITE("ocean")
  call refine()
  call outside()
  call contained()
contains
  subroutine contained()
    SITE("contained")
  end subroutine
end program
