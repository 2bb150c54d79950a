import java.io.File;
import org.semanticweb.owlapi.apibinding.OWLManager;
import org.semanticweb.owlapi.model.OWLOntology;
import org.semanticweb.owlapi.profiles.OWL2DLProfile;

/** Prints, for each file, its axioms and then each way in which it is outside OWL 2 DL. */
public class Profile {
    public static void main(String[] files) throws Exception {
        for (String file : files) {
            OWLOntology read =
                    OWLManager.createOWLOntologyManager().loadOntologyFromOntologyDocument(new File(file));
            System.out.println(file + "\t" + read.getAxiomCount());
            for (Object violation : new OWL2DLProfile().checkOntology(read).getViolations()) {
                System.out.println(file + "\t" + violation.toString().replace("\n", " "));
            }
        }
    }
}
